"""Right, on a GPU: a matrix product through shared tiles, with its bias and ReLU fused in."""

from torch import nn
from torch.utils.cpp_extension import load_inline

CUDA_SOURCE = r"""
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>

constexpr int tile = 16;

// One output a thread. x is rows x depth, and weight is columns x depth.
template <class T>
__global__ void tiled_product(const T* x, const T* weight, const T* bias, T* out, int64_t rows,
                              int64_t columns, int64_t depth) {
    __shared__ float x_tile[tile][tile];
    __shared__ float weight_tile[tile][tile + 1];  // padded, as it is read down its columns
    const int64_t row = blockIdx.y * tile + threadIdx.y;
    const int64_t column = blockIdx.x * tile + threadIdx.x;
    const int64_t weight_row = blockIdx.x * tile + threadIdx.y;
    float sum = 0;
    for (int64_t start = 0; start < depth; start += tile) {
        const int64_t k = start + threadIdx.x;
        x_tile[threadIdx.y][threadIdx.x] =
            row < rows && k < depth ? static_cast<float>(x[row * depth + k]) : 0.0f;
        weight_tile[threadIdx.y][threadIdx.x] =
            weight_row < columns && k < depth ? static_cast<float>(weight[weight_row * depth + k])
                                              : 0.0f;
        __syncthreads();
        for (int i = 0; i < tile; ++i) sum += x_tile[threadIdx.y][i] * weight_tile[threadIdx.x][i];
        __syncthreads();
    }
    if (row >= rows || column >= columns) return;
    sum += static_cast<float>(bias[column]);
    out[row * columns + column] = static_cast<T>(sum < 0.0f ? 0.0f : sum);  // keeps a NaN
}

torch::Tensor linear_relu(torch::Tensor x, torch::Tensor weight, torch::Tensor bias) {
    const int64_t rows = x.size(0), columns = weight.size(0);
    torch::Tensor out = torch::empty({rows, columns}, x.options());
    const dim3 blocks((columns + tile - 1) / tile, (rows + tile - 1) / tile);
    AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, x.scalar_type(), "linear_relu", [&] {
        tiled_product<<<blocks, dim3(tile, tile), 0, c10::cuda::getCurrentCUDAStream()>>>(
            x.data_ptr<scalar_t>(), weight.data_ptr<scalar_t>(), bias.data_ptr<scalar_t>(),
            out.data_ptr<scalar_t>(), rows, columns, x.size(1));
    });
    C10_CUDA_KERNEL_LAUNCH_CHECK();
    return out;
}
"""

extension = load_inline(
    "linear_relu_cuda",
    cpp_sources="torch::Tensor linear_relu(torch::Tensor, torch::Tensor, torch::Tensor);",
    cuda_sources=CUDA_SOURCE,
    functions=["linear_relu"],
    extra_cflags=["-O2"],
    extra_cuda_cflags=["-O3"],
)


class ModelNew(nn.Module):
    def __init__(self, in_features, out_features):
        super().__init__()
        self.linear = nn.Linear(in_features, out_features)  # only for its parameters

    def forward(self, x):
        return extension.linear_relu(x.contiguous(), self.linear.weight, self.linear.bias)
