"""A group norm, with one block for each group of an image."""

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
    __syncthreads();  // The next call writes there.
    return total;
}

template <class T>
__global__ void norm_of_groups(const T* x, const T* weight, const T* bias, T* out, int groups,
                               int channels, int pixels, float eps) {
    const int count = channels / groups * pixels;
    const int64_t start = int64_t(blockIdx.x) * count;
    float sum = 0;
    for (int i = threadIdx.x; i < count; i += threads) {
        sum += static_cast<float>(x[start + i]);
    }
    const float mean = block_sum(sum) / count;
    float squares = 0;
    for (int i = threadIdx.x; i < count; i += threads) {
        const float deviation = static_cast<float>(x[start + i]) - mean;
        squares += deviation * deviation;
    }
    const float scale = rsqrtf(block_sum(squares) / count + eps);
    const int group = blockIdx.x % groups;
    for (int i = threadIdx.x; i < count; i += threads) {
        const int channel = group * (channels / groups) + i / pixels;
        const float normal = (static_cast<float>(x[start + i]) - mean) * scale;
        const float weighted = normal * static_cast<float>(weight[channel]);
        out[start + i] = static_cast<T>(weighted + static_cast<float>(bias[channel]));
    }
}

torch::Tensor norm_groups(torch::Tensor x, torch::Tensor weight, torch::Tensor bias, int64_t groups,
                          double eps) {
    torch::Tensor out = torch::empty_like(x);
    const int blocks = x.size(0) * groups, channels = x.size(1), pixels = x.size(2) * x.size(3);
    const auto dtype = x.scalar_type();
    AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, dtype, "group_norm", [&] {
        norm_of_groups<<<blocks, threads, 0, c10::cuda::getCurrentCUDAStream()>>>(
            x.data_ptr<scalar_t>(), weight.data_ptr<scalar_t>(), bias.data_ptr<scalar_t>(),
            out.data_ptr<scalar_t>(), static_cast<int>(groups), channels, pixels,
            static_cast<float>(eps));
    });
    C10_CUDA_KERNEL_LAUNCH_CHECK();
    return out;
}
"""

extension = load_inline(
    "group_norm_cuda",
    cpp_sources="torch::Tensor norm_groups(torch::Tensor, torch::Tensor, torch::Tensor, "
    "int64_t, double);",
    cuda_sources=CUDA_SOURCE,
    functions=["norm_groups"],
    extra_cuda_cflags=["-O3"],
)


class ModelNew(nn.Module):
    def __init__(self, groups, channels):
        super().__init__()
        self.norm = nn.GroupNorm(groups, channels, dtype=DTYPE)

    def forward(self, x):
        x, norm = x.contiguous(), self.norm
        return extension.norm_groups(x, norm.weight, norm.bias, norm.num_groups, norm.eps)
