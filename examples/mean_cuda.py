"""Right, on a GPU: a self-contained CUDA kernel for any shape, in fp32, fp16 or bf16."""

from torch import nn
from torch.utils.cpp_extension import load_inline

CUDA_SOURCE = r"""
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>

// One column a thread: neighbours read neighbours, and unrolling keeps several loads in flight.
template <class T>
__global__ void mean_of_ranks(const T* __restrict__ x, T* out, int64_t ranks, int64_t width) {
    const int64_t column = static_cast<int64_t>(blockIdx.x) * blockDim.x + threadIdx.x;
    if (column >= width) return;
    float sum = 0;
#pragma unroll 4
    for (int64_t rank = 0; rank < ranks; ++rank) {
        sum += static_cast<float>(x[rank * width + column]);
    }
    out[column] = static_cast<T>(sum / ranks);
}

torch::Tensor rank_mean(torch::Tensor x) {
    x = x.contiguous();
    torch::Tensor out = torch::empty(x.sizes().slice(1), x.options());
    if (out.numel() == 0) return out;
    constexpr int threads = 256;
    const auto blocks = static_cast<unsigned>((out.numel() + threads - 1) / threads);
    AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, x.scalar_type(), "rank_mean", [&] {
        mean_of_ranks<<<blocks, threads, 0, c10::cuda::getCurrentCUDAStream()>>>(
            x.data_ptr<scalar_t>(), out.data_ptr<scalar_t>(), x.size(0), out.numel());
    });
    C10_CUDA_KERNEL_LAUNCH_CHECK();
    return out;
}
"""

extension = load_inline(
    "rank_mean_cuda",
    cpp_sources="torch::Tensor rank_mean(torch::Tensor x);",
    cuda_sources=CUDA_SOURCE,
    functions=["rank_mean"],
    extra_cflags=["-O2"],
    extra_cuda_cflags=["-O3"],
)


class ModelNew(nn.Module):
    def forward(self, x):
        return extension.rank_mean(x)
