#include "cuda/run.hpp"

#include <stdexcept>
#include <string>

#include "cuda/launch.hpp"

namespace vrank::cuda {
namespace {

void check(cudaError_t status, const char* action) {
    if (status == cudaSuccess) return;
    throw std::runtime_error(std::string("CUDA failed to ") + action + ": " +
                             cudaGetErrorString(status));
}

int count_multiprocessors() {
    // Remembered, since a small reduction's cost is all on the host.
    thread_local int counted_device = -1;
    thread_local int count = 0;
    int device = 0;
    check(cudaGetDevice(&device), "find the current device");
    if (device == counted_device) return count;
    check(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, device),
          "describe the device");
    counted_device = device;
    return count;
}

}  // namespace

void run(const Problem& problem, const Cuda& device) {
    const Plan plan = make_plan(problem, count_multiprocessors());
    const size_t scratch_bytes = plan.partial_bytes + plan.table_bytes;
    const bool owns_scratch = scratch_bytes > 0 && !device.allocate_scratch;
    void* scratch = nullptr;
    if (owns_scratch) {
        check(cudaMallocAsync(&scratch, scratch_bytes, device.stream), "allocate scratch memory");
    } else if (scratch_bytes > 0) {
        scratch = device.allocate_scratch(scratch_bytes);
        if (scratch == nullptr) throw std::runtime_error("allocate_scratch returned no memory");
    }
    const cudaError_t launched =
        launch(problem, plan, static_cast<std::byte*>(scratch), device.stream);
    const cudaError_t freed = owns_scratch ? cudaFreeAsync(scratch, device.stream) : cudaSuccess;
    check(launched, "launch the reduction");
    check(freed, "free scratch memory");
}

}  // namespace vrank::cuda
