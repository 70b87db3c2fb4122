"""A residual sum and its RMS norm, with one block for each row."""

import torch
from torch import nn
from torch.utils.cpp_extension import load_inline

DTYPE = torch.float32

CUDA_SOURCE = r"""
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>

constexpr int threads = 256;
constexpr int warp = 32;

__device__ float warp_sum(float value) {
    for (int reach = warp / 2; reach > 0; reach /= 2) {
        value += __shfl_xor_sync(0xffffffff, value, reach);
    }
    return value;
}

__device__ float block_sum(float value) {
    __shared__ float partials[threads / warp];
    value = warp_sum(value);
    if (threadIdx.x % warp == 0) partials[threadIdx.x / warp] = value;
    __syncthreads();
    float total = 0;
    for (int i = 0; i < threads / warp; ++i) total += partials[i];
    return total;
}

template <class T>
__global__ void norm_of_sums(const T* x, const T* residual, const T* weight, T* out, T* summed,
                             int columns, float eps) {
    const int64_t start = int64_t(blockIdx.x) * columns;
    float squares = 0;
    for (int i = threadIdx.x; i < columns; i += threads) {
        const float update = static_cast<float>(x[start + i]);
        const T sum = static_cast<T>(update + static_cast<float>(residual[start + i]));
        summed[start + i] = sum;
        const float value = static_cast<float>(sum);
        squares += value * value;
    }
    const float scale = rsqrtf(block_sum(squares) / columns + eps);
    for (int i = threadIdx.x; i < columns; i += threads) {
        const float normal = static_cast<float>(summed[start + i]) * scale;
        out[start + i] = static_cast<T>(normal * static_cast<float>(weight[i]));
    }
}

std::vector<torch::Tensor> add_rms_norm(torch::Tensor x, torch::Tensor residual,
                                        torch::Tensor weight, double eps) {
    torch::Tensor out = torch::empty_like(x), summed = torch::empty_like(x);
    const int rows = x.size(0), columns = x.size(1);
    const auto dtype = x.scalar_type();
    AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, dtype, "add_rms_norm", [&] {
        norm_of_sums<<<rows, threads, 0, c10::cuda::getCurrentCUDAStream()>>>(
            x.data_ptr<scalar_t>(), residual.data_ptr<scalar_t>(), weight.data_ptr<scalar_t>(),
            out.data_ptr<scalar_t>(), summed.data_ptr<scalar_t>(), columns,
            static_cast<float>(eps));
    });
    C10_CUDA_KERNEL_LAUNCH_CHECK();
    return {out, summed};
}
"""

extension = load_inline(
    "add_rms_norm_cuda",
    cpp_sources="std::vector<torch::Tensor> add_rms_norm(torch::Tensor, torch::Tensor, "
    "torch::Tensor, double);",
    cuda_sources=CUDA_SOURCE,
    functions=["add_rms_norm"],
    extra_cuda_cflags=["-O3"],
)


class ModelNew(nn.Module):
    def __init__(self, columns, eps):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(columns, dtype=DTYPE))
        self.eps = eps

    def forward(self, x, residual):
        x, residual = x.contiguous(), residual.contiguous()
        return tuple(extension.add_rms_norm(x, residual, self.weight, self.eps))
