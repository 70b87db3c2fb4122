#include "device.hpp"

#include <stdexcept>

#if VRANK_CUDA
#include <cuda_runtime_api.h>
#endif

namespace vrank::binding {
namespace {

void run_on(const Device& device, const Reduction& reduction, const Output* output) {
    const WithoutGil unlocked;
    if (output == nullptr) return all_reduce(reduction, device);
    reduce(reduction, *output, device);
}

// Makes a device current while it lives. PyTorch's copy of the CUDA runtime sees the same one.
class DeviceScope {
  public:
    DeviceScope(const DeviceScope&) = delete;
    DeviceScope& operator=(const DeviceScope&) = delete;

#if VRANK_CUDA
    explicit DeviceScope(int index) {
        cudaError_t status = cudaGetDevice(&previous_);
        changed_ = status == cudaSuccess && previous_ != index;
        if (changed_) status = cudaSetDevice(index);
        if (status != cudaSuccess) {
            throw std::runtime_error(std::string("CUDA failed to select the tensor's device: ") +
                                     cudaGetErrorString(status));
        }
    }

    ~DeviceScope() {
        if (changed_) cudaSetDevice(previous_);
    }

  private:
    int previous_ = 0;
    bool changed_ = false;
#else
    explicit DeviceScope(int /*index*/) {}
#endif
};

// Takes the GIL back for a callback.
class WithGil {
  public:
    WithGil() : state_(PyGILState_Ensure()) {}
    ~WithGil() { PyGILState_Release(state_); }
    WithGil(const WithGil&) = delete;
    WithGil& operator=(const WithGil&) = delete;

  private:
    PyGILState_STATE state_;
};

}  // namespace

void run_beside(const TensorView& like, const Reduction& reduction, const Output* output) {
    if (like.device_index == cpu_index) return run_on(Cpu{cpu_threads()}, reduction, output);

    // PyTorch reuses freed memory in stream order, so the scratch may go before the kernel has run.
    Object scratch;
    const auto allocate = [&](size_t bytes) {
        const WithGil locked;
        const auto width = static_cast<size_t>(element_bytes(like.dtype));
        scratch = new_empty(like.object, {static_cast<int64_t>((bytes + width - 1) / width)});
        return data_of(scratch.get());
    };
    [[maybe_unused]] const DeviceScope scope(like.device_index);
    run_on(Cuda{current_stream(like.device_index), allocate}, reduction, output);
}

}  // namespace vrank::binding
