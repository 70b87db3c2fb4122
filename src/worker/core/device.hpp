#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/fd.hpp"
#include "worker/core/activity.hpp"
#include "worker/core/elements.hpp"

namespace warpjudge {

/// Device memory that another process can map through `fd`.
struct SharedMemory {
    std::shared_ptr<std::byte> data;  ///< unmapped with the last copy
    size_t size_bytes = 0;
    std::shared_ptr<const Fd> fd;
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

    virtual void copy(void* to, const void* from, size_t bytes) = 0;

    /// Copies floating elements through Salt.
    virtual void copy_salted(void* to, const void* from, size_t bytes, DType dtype,
                             uint64_t salt) = 0;

    virtual Summary reduce(const Summarize& summarize) = 0;
    virtual Difference reduce(const Differ& differ) = 0;

    // The rest has nothing to do on a CPU.

    /// Waits for all work on all streams.
    virtual void synchronize() {}

    /// Throws if a kernel launch has failed, whether or not its author looked.
    virtual void check_launches() {}

    /// Makes the next call start cold, and independent of the calls before it.
    virtual void forget_history(uint64_t /*seed*/) {}

    /// Returns why it could not, if so.
    virtual std::optional<std::string> start_tracing() { return "this is not a GPU"; }

    /// Runs a kernel that shows in the trace as a mark.
    virtual void mark_trace() {}

    /// Waits for all work, and returns what ran since the last call. Empty if tracing is off.
    virtual std::optional<Activity> take_activity() { return std::nullopt; }
};

std::unique_ptr<Device> open_cpu();

/// The first visible GPU, sharing PyTorch's context. Only in builds with CUDA.
std::unique_ptr<Device> open_gpu();

}  // namespace warpjudge
