"""An int8 quantiser, with one block for each row."""

from torch import nn
from torch.utils.cpp_extension import load_inline

CUDA_SOURCE = r"""
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>

constexpr int threads = 256;
constexpr int warp = 32;

__device__ float warp_max(float value) {
    for (int reach = warp / 2; reach > 0; reach /= 2) {
        value = fmaxf(value, __shfl_xor_sync(0xffffffff, value, reach));
    }
    return value;
}

__device__ float block_max(float value) {
    __shared__ float partials[threads / warp];
    value = warp_max(value);
    if (threadIdx.x % warp == 0) partials[threadIdx.x / warp] = value;
    __syncthreads();
    float top = -INFINITY;
    for (int i = 0; i < threads / warp; ++i) top = fmaxf(top, partials[i]);
    return top;
}

template <class T>
__global__ void quantise_rows(const T* x, int8_t* out, float* scales, int columns, float eps) {
    const int64_t start = int64_t(blockIdx.x) * columns;
    float top = 0;
    for (int i = threadIdx.x; i < columns; i += threads) {
        top = fmaxf(top, fabsf(static_cast<float>(x[start + i])));
    }
    const float scale = fmaxf(eps, block_max(top)) * (1.0f / 127.0f);
    if (threadIdx.x == 0) scales[blockIdx.x] = scale;
    for (int i = threadIdx.x; i < columns; i += threads) {
        const float level = static_cast<float>(x[start + i]) / scale;
        out[start + i] = static_cast<int8_t>(rintf(level));
    }
}

std::vector<torch::Tensor> quantise(torch::Tensor x, double eps) {
    const int rows = x.size(0), columns = x.size(1);
    torch::Tensor out = torch::empty({rows, columns}, x.options().dtype(torch::kInt8));
    torch::Tensor scales = torch::empty({rows}, x.options().dtype(torch::kFloat32));
    const auto dtype = x.scalar_type();
    AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, dtype, "int8_quantise", [&] {
        quantise_rows<<<rows, threads, 0, c10::cuda::getCurrentCUDAStream()>>>(
            x.data_ptr<scalar_t>(), out.data_ptr<int8_t>(), scales.data_ptr<float>(), columns,
            static_cast<float>(eps));
    });
    C10_CUDA_KERNEL_LAUNCH_CHECK();
    return {out, scales};
}
"""

extension = load_inline(
    "int8_quantise_cuda",
    cpp_sources="std::vector<torch::Tensor> quantise(torch::Tensor, double);",
    cuda_sources=CUDA_SOURCE,
    functions=["quantise"],
    extra_cuda_cflags=["-O3"],
)


class ModelNew(nn.Module):
    def __init__(self, eps):
        super().__init__()
        self.eps = eps

    def forward(self, x):
        return tuple(extension.quantise(x.contiguous(), self.eps))
