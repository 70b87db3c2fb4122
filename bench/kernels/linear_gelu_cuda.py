"""A matrix product in shared-memory tiles, with the bias and GELU fused."""

import torch
from torch import nn
from torch.utils.cpp_extension import load_inline

DTYPE = torch.float32

CUDA_SOURCE = r"""
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>

constexpr int tile = 16;

template <class T>
__global__ void multiply_tiles(const T* x, const T* weight, const T* bias, T* out, int rows,
                               int columns, int depth) {
    __shared__ float left[tile][tile];
    __shared__ float right[tile][tile + 1];  // The padding avoids bank conflicts.
    const int across = threadIdx.x, down = threadIdx.y;
    const int64_t row = blockIdx.y * tile + down;
    const int64_t first_column = blockIdx.x * tile;
    float sum = 0;
    for (int start = 0; start < depth; start += tile) {
        const int step = start + across;
        const int64_t unit = first_column + down;
        const bool in_x = row < rows && step < depth;
        const bool in_weight = unit < columns && step < depth;
        left[down][across] = in_x ? static_cast<float>(x[row * depth + step]) : 0.0f;
        right[down][across] = in_weight ? static_cast<float>(weight[unit * depth + step]) : 0.0f;
        __syncthreads();
        for (int i = 0; i < tile; ++i) sum += left[down][i] * right[across][i];
        __syncthreads();
    }
    const int64_t column = first_column + across;
    if (row >= rows || column >= columns) return;
    const float value = sum + static_cast<float>(bias[column]);
    const float share = 0.5f * (1.0f + erff(value * 0.70710678f));
    out[row * columns + column] = static_cast<T>(value * share);
}

torch::Tensor linear_gelu(torch::Tensor x, torch::Tensor weight, torch::Tensor bias) {
    const int rows = x.size(0), depth = x.size(1), columns = weight.size(0);
    torch::Tensor out = torch::empty({rows, columns}, x.options());
    const dim3 blocks((columns + tile - 1) / tile, (rows + tile - 1) / tile);
    const auto dtype = x.scalar_type();
    AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, dtype, "linear_gelu", [&] {
        multiply_tiles<<<blocks, dim3(tile, tile), 0, c10::cuda::getCurrentCUDAStream()>>>(
            x.data_ptr<scalar_t>(), weight.data_ptr<scalar_t>(), bias.data_ptr<scalar_t>(),
            out.data_ptr<scalar_t>(), rows, columns, depth);
    });
    C10_CUDA_KERNEL_LAUNCH_CHECK();
    return out;
}
"""

extension = load_inline(
    "linear_gelu_cuda",
    cpp_sources="torch::Tensor linear_gelu(torch::Tensor, torch::Tensor, torch::Tensor);",
    cuda_sources=CUDA_SOURCE,
    functions=["linear_gelu"],
    extra_cuda_cflags=["-O3"],
)


class ModelNew(nn.Module):
    def __init__(self, depth, columns):
        super().__init__()
        self.linear = nn.Linear(depth, columns, dtype=DTYPE)

    def forward(self, x):
        return extension.linear_gelu(x.contiguous(), self.linear.weight, self.linear.bias)
