#include <algorithm>
#include <atomic>
#include <vector>

#include "base/shared_library.hpp"
#include "worker/device/cuda/gpu_limits.hpp"
#include "worker/device/cuda/kernels.hpp"
#include "worker/device/cuda/range_profiler.hpp"
#include "worker/device/cuda/runtime.hpp"
#include "worker/device/cuda/shared_memory.hpp"
#include "worker/device/cuda/tracer.hpp"
#include "worker/device/device.hpp"

namespace warpjudge {
namespace {

constexpr size_t least_eviction_bytes = size_t{128} << 20;

size_t eviction_bytes() {
    int l2_bytes = 0;
    check(cudaDeviceGetAttribute(&l2_bytes, cudaDevAttrL2CacheSize, 0));
    return std::max(least_eviction_bytes, size_t{2} * l2_bytes);
}

using HostWord = std::unique_ptr<uint32_t, decltype(&cudaFreeHost)>;

/// Kernels can read it at the same address.
HostWord allocate_host_word() {
    void* word = nullptr;
    check(cudaHostAlloc(&word, sizeof(uint32_t), cudaHostAllocMapped));
    return {new (word) uint32_t(0), cudaFreeHost};
}

class GpuDevice final : public Device {
  public:
    bool is_gpu() const override { return true; }

    SharedMemory allocate(size_t bytes) override { return allocate_gpu_memory(bytes); }

    SharedMemory map(std::shared_ptr<const Fd> fd, size_t bytes) override {
        return map_gpu_memory(std::move(fd), bytes);
    }

    FencedMemory allocate_fenced(size_t bytes) override { return allocate_fenced_on_gpu(bytes); }

    const std::byte* take_fence_hit() override {
        synchronize();
        return nullptr;
    }

    void copy(void* to, const void* from, size_t bytes) override {
        if (bytes > 0) check(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
    }

    void fill(uint16_t* words, size_t count, uint16_t value) override {
        kernels::fill(words, count, value);
        check(cudaGetLastError());
    }

    void copy_salted(void* to, const void* from, size_t bytes, DType dtype,
                     uint64_t salt) override {
        kernels::copy_salted(to, from, bytes, dtype, salt);
        check(cudaGetLastError());
    }

    void copy_shuffled(const Shuffle& shuffle) override {
        kernels::copy_shuffled(shuffle);
        check(cudaGetLastError());
    }

    void vary(void* data, size_t bytes, DType dtype, const Variation& variation) override {
        kernels::vary(data, bytes, dtype, variation);
        check(cudaGetLastError());
    }

    std::vector<double> sample(const ElementView& tensor, const Stride& stride) override {
        kernels::sample(tensor, stride, static_cast<double*>(partials_.get()));
        check(cudaGetLastError());
        std::vector<double> values(stride.count);
        copy(values.data(), partials_.get(), values.size() * sizeof(double));
        return values;
    }

    Digest reduce(const Digesting& digesting) override { return reduce_in_parts(digesting); }
    Summary reduce(const Summarize& summarize) override { return reduce_in_parts(summarize); }
    Difference reduce(const Differ& differ) override { return reduce_in_parts(differ); }
    Widest reduce(const Widen& widen) override { return reduce_in_parts(widen); }
    Whereabouts reduce(const Locate& locate) override { return reduce_in_parts(locate); }

    void measure_ceilings(Ceilings& ceilings) override {
        if (const auto why = start_tracing()) throw FaultError(Fault::internal, *why);
        measure_gpu_ceilings(*this, ceilings);
    }

    void synchronize() override { check(cudaDeviceSynchronize()); }

    void check_launches() override {
        // A failed launch is remembered by the runtime that made it. Extensions share PyTorch's,
        // while ours is linked statically.
        if (!pytorch_runtime_) return;
        check(WARPJUDGE_FUNCTION(*pytorch_runtime_, cudaGetLastError)(), "A kernel launch failed");
    }

    void forget_history(uint64_t seed) override {
        if (!eviction_buffer_) eviction_buffer_ = allocate_zeros(eviction_bytes_);
        check(cudaCtxResetPersistingL2Cache());  // or lines that were pinned would stay
        kernels::read_through_cache(eviction_buffer_.get(), eviction_bytes_);
        kernels::shuffle_placement(seed);
        check(cudaGetLastError());
    }

    std::optional<std::string> start_tracing() override {
        try {
            if (!tracer_) tracer_.emplace();
            return std::nullopt;
        } catch (const std::runtime_error& error) {
            return error.what();
        }
    }

    void stop_tracing() override {
        take_activity();
        tracer_.reset();
    }

    void mark_trace() override {
        kernels::mark();
        check(cudaGetLastError());
    }

    void hold_stream(double most_s) override {
        kernels::mark(released_.get(), ++holds_, static_cast<uint64_t>(most_s * 1e9));
        check(cudaGetLastError());
    }

    void release_stream() override { std::atomic_ref(*released_).store(holds_); }

    void stall(double duration_s) override {
        kernels::stall(static_cast<uint64_t>(duration_s * 1e9));
        check(cudaGetLastError());
    }

    std::optional<Activity> take_activity() override {
        synchronize();
        if (!tracer_) return std::nullopt;
        return tracer_->take();
    }

    std::optional<Residency> residency_of(const Launch& launch) const override {
        return residency_on_gpu(launch);
    }

    std::vector<Metrics> count(const Counting& counting) override {
        stop_tracing();
        return count_with_cupti(counting);
    }

  private:
    template <class Reduction, class Result = typename Reduction::Result>
    Result reduce_in_parts(const Reduction& reduction) {
        kernels::reduce(reduction, static_cast<Result*>(partials_.get()));
        check(cudaGetLastError());
        std::vector<Result> partials(kernels::partial_count);
        check(cudaMemcpy(partials.data(), partials_.get(), partials.size() * sizeof(Result),
                         cudaMemcpyDeviceToHost));
        Result result;
        for (const Result& partial : partials) result.merge(partial);
        return result;
    }

    DeviceBuffer partials_ = allocate_zeros(
        std::max(kernels::partial_count * std::max(sizeof(Whereabouts), sizeof(Difference)),
                 most_sampled_elements * sizeof(double)));
    HostWord released_ = allocate_host_word();
    uint32_t holds_ = 0;
    size_t eviction_bytes_ = eviction_bytes();
    DeviceBuffer eviction_buffer_{nullptr, cudaFree};
    std::optional<SharedLibrary> pytorch_runtime_ = SharedLibrary::find_loaded("libcudart.");
    std::optional<Tracer> tracer_;
};

}  // namespace

std::unique_ptr<Device> open_gpu() {
    check(cudaSetDevice(0), "cannot open the GPU");
    return std::make_unique<GpuDevice>();
}

}  // namespace warpjudge
