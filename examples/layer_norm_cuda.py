"""Right, on a GPU: a layer norm that sums within warps, and then across them."""

from torch import nn
from torch.utils.cpp_extension import load_inline

CUDA_SOURCE = r"""
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>

constexpr int threads = 256;  // a multiple of the warp
constexpr int warp = 32;

// Every thread of the block must call it, and gets the total.
__device__ float block_sum(float value) {
    __shared__ float warp_sums[threads / warp];
    for (int reach = warp / 2; reach > 0; reach /= 2) {
        value += __shfl_down_sync(0xffffffff, value, reach);
    }
    if (threadIdx.x % warp == 0) warp_sums[threadIdx.x / warp] = value;
    __syncthreads();
    float total = 0;
    for (int i = 0; i < threads / warp; ++i) total += warp_sums[i];
    __syncthreads();  // before the next call writes there
    return total;
}

// One row a block. The variance takes a pass of its own, as E[x^2] - E[x]^2 cancels badly.
template <class T>
__global__ void norm_of_rows(const T* x, const T* weight, const T* bias, T* out, int64_t columns,
                             float eps) {
    const int64_t start = blockIdx.x * columns;
    float sum = 0;
    for (int64_t i = threadIdx.x; i < columns; i += threads) {
        sum += static_cast<float>(x[start + i]);
    }
    const float mean = block_sum(sum) / columns;
    float squares = 0;
    for (int64_t i = threadIdx.x; i < columns; i += threads) {
        const float deviation = static_cast<float>(x[start + i]) - mean;
        squares += deviation * deviation;
    }
    const float scale = rsqrtf(block_sum(squares) / columns + eps);
    for (int64_t i = threadIdx.x; i < columns; i += threads) {
        const float normal = (static_cast<float>(x[start + i]) - mean) * scale;
        const float weighted = normal * static_cast<float>(weight[i]);
        out[start + i] = static_cast<T>(weighted + static_cast<float>(bias[i]));
    }
}

torch::Tensor row_norm(torch::Tensor x, torch::Tensor weight, torch::Tensor bias, double eps) {
    torch::Tensor out = torch::empty_like(x);
    const auto blocks = static_cast<unsigned>(x.size(0));
    AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, x.scalar_type(), "row_norm", [&] {
        norm_of_rows<<<blocks, threads, 0, c10::cuda::getCurrentCUDAStream()>>>(
            x.data_ptr<scalar_t>(), weight.data_ptr<scalar_t>(), bias.data_ptr<scalar_t>(),
            out.data_ptr<scalar_t>(), x.size(1), static_cast<float>(eps));
    });
    C10_CUDA_KERNEL_LAUNCH_CHECK();
    return out;
}
"""

extension = load_inline(
    "layer_norm_cuda",
    cpp_sources="torch::Tensor row_norm(torch::Tensor, torch::Tensor, torch::Tensor, double);",
    cuda_sources=CUDA_SOURCE,
    functions=["row_norm"],
    extra_cflags=["-O2"],
    extra_cuda_cflags=["-O3"],
)


class ModelNew(nn.Module):
    def __init__(self, columns):
        super().__init__()
        self.norm = nn.LayerNorm(columns)  # only for its parameters

    def forward(self, x):
        return extension.row_norm(x.contiguous(), self.norm.weight, self.norm.bias, self.norm.eps)
