"""Right, on a GPU: a softmax that finds the maximum and the sum of a row in one pass."""

from torch import nn
from torch.utils.cpp_extension import load_inline

CUDA_SOURCE = r"""
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>

#include <cfloat>

constexpr int threads = 256;  // a power of two

// Of some elements: the largest, and the sum of exp(x - top).
struct Partial {
    float top;
    float sum;
};

__device__ Partial merge(Partial a, Partial b) {
    const float top = fmaxf(a.top, b.top);
    return {top, a.sum * expf(a.top - top) + b.sum * expf(b.top - top)};
}

// One row a block.
template <class T>
__global__ void softmax_of_rows(const T* __restrict__ x, T* out, int64_t columns) {
    __shared__ Partial partials[threads];
    const int64_t start = blockIdx.x * columns;
    Partial own = {-FLT_MAX, 0.0f};
    for (int64_t i = threadIdx.x; i < columns; i += threads) {
        own = merge(own, {static_cast<float>(x[start + i]), 1.0f});
    }
    partials[threadIdx.x] = own;
    for (int reach = threads / 2; reach > 0; reach /= 2) {
        __syncthreads();
        if (threadIdx.x < reach) {
            partials[threadIdx.x] = merge(partials[threadIdx.x], partials[threadIdx.x + reach]);
        }
    }
    __syncthreads();
    const Partial row = partials[0];
    for (int64_t i = threadIdx.x; i < columns; i += threads) {
        const float power = expf(static_cast<float>(x[start + i]) - row.top);
        out[start + i] = static_cast<T>(power / row.sum);
    }
}

torch::Tensor row_softmax(torch::Tensor x) {
    torch::Tensor out = torch::empty_like(x);
    const auto blocks = static_cast<unsigned>(x.size(0));
    AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, x.scalar_type(), "row_softmax", [&] {
        softmax_of_rows<<<blocks, threads, 0, c10::cuda::getCurrentCUDAStream()>>>(
            x.data_ptr<scalar_t>(), out.data_ptr<scalar_t>(), x.size(1));
    });
    C10_CUDA_KERNEL_LAUNCH_CHECK();
    return out;
}
"""

extension = load_inline(
    "softmax_cuda",
    cpp_sources="torch::Tensor row_softmax(torch::Tensor x);",
    cuda_sources=CUDA_SOURCE,
    functions=["row_softmax"],
    extra_cflags=["-O2"],
    extra_cuda_cflags=["-O3"],
)


class ModelNew(nn.Module):
    def forward(self, x):
        return extension.row_softmax(x.contiguous())
