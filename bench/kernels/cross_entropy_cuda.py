"""Cross entropy in two passes, with one block for each token."""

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

__device__ float warp_max(float value) {
    for (int reach = warp / 2; reach > 0; reach /= 2) {
        value = fmaxf(value, __shfl_xor_sync(0xffffffff, value, reach));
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
__global__ void loss_of_rows(const T* logits, const int64_t* targets, float* out, int columns,
                             int64_t ignore_index) {
    const int row = blockIdx.x;
    const int64_t start = int64_t(row) * columns;
    const int64_t target = targets[row];
    if (target == ignore_index) {
        if (threadIdx.x == 0) out[row] = 0.0f;
        return;
    }
    float top = -INFINITY;
    for (int i = threadIdx.x; i < columns; i += threads) {
        top = fmaxf(top, static_cast<float>(logits[start + i]));
    }
    top = block_max(top);
    float total = 0;
    for (int i = threadIdx.x; i < columns; i += threads) {
        total += expf(static_cast<float>(logits[start + i]) - top);
    }
    total = block_sum(total);
    const float picked = static_cast<float>(logits[start + target]);
    if (threadIdx.x == 0) out[row] = logf(total) + (top - picked);
}

torch::Tensor token_losses(torch::Tensor logits, torch::Tensor targets, int64_t ignore_index) {
    const int rows = logits.size(0), columns = logits.size(1);
    torch::Tensor out = torch::empty({rows}, logits.options().dtype(torch::kFloat32));
    const auto dtype = logits.scalar_type();
    AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, dtype, "cross_entropy", [&] {
        loss_of_rows<<<rows, threads, 0, c10::cuda::getCurrentCUDAStream()>>>(
            logits.data_ptr<scalar_t>(), targets.data_ptr<int64_t>(), out.data_ptr<float>(),
            columns, ignore_index);
    });
    C10_CUDA_KERNEL_LAUNCH_CHECK();
    return out;
}
"""

extension = load_inline(
    "cross_entropy_cuda",
    cpp_sources="torch::Tensor token_losses(torch::Tensor, torch::Tensor, int64_t);",
    cuda_sources=CUDA_SOURCE,
    functions=["token_losses"],
    extra_cuda_cflags=["-O3"],
)


class ModelNew(nn.Module):
    def __init__(self, ignore_index):
        super().__init__()
        self.ignore_index = ignore_index

    def forward(self, logits, targets):
        return extension.token_losses(logits.contiguous(), targets.contiguous(), self.ignore_index)
