#include "worker/device/cuda/gpu_limits.hpp"

#include <cuda_occupancy.h>

#include <algorithm>
#include <climits>

#include "worker/device/cuda/kernels.hpp"
#include "worker/device/cuda/runtime.hpp"

namespace warpjudge {
namespace {

// So long a read that starting it is under 1% of its time.
constexpr size_t streamed_bytes = size_t{1} << 30;

const cudaDeviceProp& gpu_properties() {
    static const cudaDeviceProp properties = [] {
        cudaDeviceProp read{};
        check(cudaGetDeviceProperties(&read, 0));
        return read;
    }();
    return properties;
}

/// The device times of a launch, measured as a call's are. Sorted.
std::vector<double> launch_times_us(Device& device, const std::function<void()>& launch) {
    constexpr uint64_t repeats = 15;
    device.take_activity();
    for (uint64_t repeat = 0; repeat < repeats; ++repeat) {
        device.forget_history(repeat);
        device.mark_trace();
        device.synchronize();
        launch();
        device.synchronize();
        device.mark_trace();
    }
    std::vector<double> times_us;
    for (const MarkedSpan& span : spans_between_marks(device.take_activity().value())) {
        if (span.work_us > 0) times_us.push_back(span.work_us);
    }
    if (times_us.size() != repeats) throw FaultError(Fault::internal, "the trace is incomplete");
    std::sort(times_us.begin(), times_us.end());
    return times_us;
}

const char* name_of_limit(unsigned factors) {
    if ((factors & OCC_LIMIT_WARPS) != 0) return "warps";  // then no other is worth lifting
    if ((factors & OCC_LIMIT_REGISTERS) != 0) return "registers";
    return (factors & OCC_LIMIT_SHARED_MEMORY) != 0 ? "shared memory" : "blocks";
}

}  // namespace

void measure_gpu_ceilings(Device& device, Ceilings& ceilings) {
    const DeviceBuffer buffer = allocate_zeros(streamed_bytes);
    const auto typical_us = [&](const std::function<void()>& launch) {
        const std::vector<double> times_us = launch_times_us(device, launch);
        return times_us[times_us.size() / 2];
    };
    const auto best_s = [&](const std::function<void()>& launch) {
        return launch_times_us(device, launch).front() / 1e6;
    };
    ceilings.operations_per_s["fp32"] =
        kernels::multiply_add_operations / best_s([&] { kernels::multiply_add(buffer.get()); });
    const double streaming_s = best_s([&] { kernels::stream(buffer.get(), streamed_bytes); });
    ceilings.bandwidths = {{0, streamed_bytes / streaming_s}};
    ceilings.empty_launch_us = typical_us(kernels::do_nothing);
    ceilings.least_launch_us = typical_us([&] { kernels::move_one_word(buffer.get()); });
}

std::optional<Residency> residency_on_gpu(const Launch& launch) {
    const cudaDeviceProp& gpu = gpu_properties();
    const cudaOccDeviceProp limits(gpu);
    cudaOccFuncAttributes kernel;
    kernel.maxThreadsPerBlock = INT_MAX;
    kernel.numRegs = launch.registers;
    kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
    kernel.maxDynamicSharedSizeBytes = launch.shared_bytes;
    const cudaOccDeviceState state;
    const auto threads = static_cast<int>(launch.block_threads());
    cudaOccResult result{};
    if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &limits, &kernel, &state, threads,
                                                launch.shared_bytes) != CUDA_OCC_SUCCESS)
        return std::nullopt;
    const int blocks = result.activeBlocksPerMultiprocessor;
    const int warps = (threads + gpu.warpSize - 1) / gpu.warpSize;
    return Residency{gpu.multiProcessorCount, blocks,
                     1.0 * blocks * warps * gpu.warpSize / gpu.maxThreadsPerMultiProcessor,
                     name_of_limit(result.limitingFactors)};
}

}  // namespace warpjudge
