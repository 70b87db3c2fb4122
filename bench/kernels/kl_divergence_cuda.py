"""KL divergence, with one block for each row."""

from torch import nn
from torch.utils.cpp_extension import load_inline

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
__global__ void divergence_of_rows(const T* predicted, const T* target, T* out, int columns,
                                   float eps) {
    const int64_t start = int64_t(blockIdx.x) * columns;
    float sum = 0;
    for (int i = threadIdx.x; i < columns; i += threads) {
        const float share = static_cast<float>(target[start + i]);
        const float log_predicted = static_cast<float>(predicted[start + i]);
        const float log_target = logf(fmaxf(eps, share));
        sum += share * (log_target - log_predicted);
    }
    sum = block_sum(sum);
    if (threadIdx.x == 0) out[blockIdx.x] = static_cast<T>(sum);
}

torch::Tensor divergences(torch::Tensor predicted, torch::Tensor target, double eps) {
    const int rows = target.size(0), columns = target.size(1);
    torch::Tensor out = torch::empty({rows}, target.options());
    const auto dtype = target.scalar_type();
    AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, dtype, "kl_divergence", [&] {
        divergence_of_rows<<<rows, threads, 0, c10::cuda::getCurrentCUDAStream()>>>(
            predicted.data_ptr<scalar_t>(), target.data_ptr<scalar_t>(), out.data_ptr<scalar_t>(),
            columns, static_cast<float>(eps));
    });
    C10_CUDA_KERNEL_LAUNCH_CHECK();
    return out;
}
"""

extension = load_inline(
    "kl_divergence_cuda",
    cpp_sources="torch::Tensor divergences(torch::Tensor, torch::Tensor, double);",
    cuda_sources=CUDA_SOURCE,
    functions=["divergences"],
    extra_cuda_cflags=["-O3"],
)


class ModelNew(nn.Module):
    def __init__(self, eps):
        super().__init__()
        self.eps = eps

    def forward(self, predicted, target):
        return extension.divergences(predicted.contiguous(), target.contiguous(), self.eps)
