"""SwiGLU, with one thread for each output."""

from torch import nn
from torch.utils.cpp_extension import load_inline

CUDA_SOURCE = r"""
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>

constexpr int threads = 256;

template <class T>
__global__ void gate_rows(const T* x, T* out, int64_t count, int columns) {
    const int64_t index = int64_t(blockIdx.x) * threads + threadIdx.x;
    if (index >= count) return;
    const int64_t row = index / columns;
    const int64_t place = 2 * row * columns + index % columns;
    const float gate = static_cast<float>(x[place]);
    const float up = static_cast<float>(x[place + columns]);
    const float share = 1.0f / (1.0f + expf(-gate));
    out[index] = static_cast<T>(gate * share * up);
}

torch::Tensor swiglu(torch::Tensor x) {
    const int rows = x.size(0), columns = x.size(1) / 2;
    torch::Tensor out = torch::empty({rows, columns}, x.options());
    const int64_t count = out.numel();
    const dim3 blocks((count + threads - 1) / threads);
    const auto dtype = x.scalar_type();
    AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, dtype, "swiglu", [&] {
        gate_rows<<<blocks, threads, 0, c10::cuda::getCurrentCUDAStream()>>>(
            x.data_ptr<scalar_t>(), out.data_ptr<scalar_t>(), count, columns);
    });
    C10_CUDA_KERNEL_LAUNCH_CHECK();
    return out;
}
"""

extension = load_inline(
    "swiglu_cuda",
    cpp_sources="torch::Tensor swiglu(torch::Tensor);",
    cuda_sources=CUDA_SOURCE,
    functions=["swiglu"],
    extra_cuda_cflags=["-O3"],
)


class ModelNew(nn.Module):
    def forward(self, x):
        return extension.swiglu(x.contiguous())
