#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/fd.hpp"
#include "worker/device/activity.hpp"
#include "worker/device/difference.hpp"
#include "worker/device/variation.hpp"

namespace warpjudge {

/// Device memory that another process can map through `fd`.
struct SharedMemory {
    std::shared_ptr<std::byte> data;  ///< unmapped with the last copy
    size_t size_bytes = 0;
    std::shared_ptr<const Fd> fd;
};

/// Memory with nothing mapped for a good way on either side. Its ends lie on page boundaries.
struct FencedMemory {
    std::shared_ptr<std::byte> data;
    size_t size_bytes = 0;
};

/// The most elements that Device::sample reads.
constexpr int64_t most_sampled_elements = 8192;

/// A piece of work whose launches are to be counted. It is prepared and run for each pass.
struct Counting {
    std::vector<std::string> metrics;
    size_t launches = 0;  ///< that `run` makes
    std::vector<size_t> wanted_launches;
    std::function<void()> prepare;
    std::function<void()> run;
};

/// What a worker does natively on the device that it judges on. Work may still be running when a
/// call returns, unless the call gives a result. Failures are thrown as FaultError.
class Device {
  public:
    virtual ~Device() = default;

    virtual bool is_gpu() const = 0;

    virtual SharedMemory allocate(size_t bytes) = 0;

    /// Maps, for reading, what another process allocated.
    virtual SharedMemory map(std::shared_ptr<const Fd> fd, size_t bytes) = 0;

    virtual FencedMemory allocate_fenced(size_t bytes) = 0;

    /// Waits for all work, and returns an address beside fenced memory that was touched since the
    /// last call. A GPU cannot go on after that, and throws instead.
    virtual const std::byte* take_fence_hit() = 0;

    /// Either side may be the host's memory.
    virtual void copy(void* to, const void* from, size_t bytes) = 0;

    virtual void fill(uint16_t* words, size_t count, uint16_t value) = 0;

    /// Copies floating elements through Salt.
    virtual void copy_salted(void* to, const void* from, size_t bytes, DType dtype,
                             uint64_t salt) = 0;

    /// Copies elements of any type through Shuffle.
    virtual void copy_shuffled(const Shuffle& shuffle) = 0;

    /// Changes floating elements in place.
    virtual void vary(void* data, size_t bytes, DType dtype, const Variation& variation) = 0;

    virtual std::vector<double> sample(const ElementView& tensor, const Stride& stride) = 0;

    virtual Digest reduce(const Digesting& digesting) = 0;
    virtual Summary reduce(const Summarize& summarize) = 0;
    virtual Difference reduce(const Differ& differ) = 0;
    virtual Widest reduce(const Widen& widen) = 0;
    virtual Whereabouts reduce(const Locate& locate) = 0;

    /// Fills in what needs no PyTorch: the bandwidths, launch times and multiply-add rates.
    virtual void measure_ceilings(Ceilings& ceilings) = 0;

    // The rest has nothing to do on a CPU.

    /// Waits for all work on all streams.
    virtual void synchronize() {}

    /// Throws if a kernel launch has failed, whether or not its author looked.
    virtual void check_launches() {}

    /// Makes the next call start cold, and independent of the calls before it.
    virtual void forget_history(uint64_t /*seed*/) {}

    /// Returns why it could not, if so.
    virtual std::optional<std::string> start_tracing() { return "this is not a GPU"; }

    virtual void stop_tracing() {}

    /// Runs a kernel that shows in the trace as a mark.
    virtual void mark_trace() {}

    /// The same, but the mark holds the default stream up until it is released, or for `most_s`.
    virtual void hold_stream(double /*most_s*/) {}
    virtual void release_stream() {}

    /// Keeps the default stream busy for that long.
    virtual void stall(double /*duration_s*/) {}

    /// Waits for all work, and returns what ran since the last call. Empty if tracing is off.
    virtual std::optional<Activity> take_activity() { return std::nullopt; }

    virtual std::optional<Residency> residency_of(const Launch&) const { return std::nullopt; }

    /// The hardware counters of each wanted launch. Turns tracing off. Throws Refusal.
    virtual std::vector<Metrics> count(const Counting&) { return {}; }
};

std::unique_ptr<Device> open_cpu();

/// The first visible GPU, sharing PyTorch's context. Only in builds with CUDA.
std::unique_ptr<Device> open_gpu();

}  // namespace warpjudge
