"""Rotary embedding, with one thread for each pair of elements."""

from torch import nn
from torch.utils.cpp_extension import load_inline

CUDA_SOURCE = r"""
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>

constexpr int threads = 256;

template <class T>
__global__ void rotate_pairs(const T* x, const int64_t* positions, const float* cosines,
                             const float* sines, T* out, int64_t count, int heads, int depth) {
    const int64_t index = int64_t(blockIdx.x) * threads + threadIdx.x;
    if (index >= count) return;
    const int pairs = depth / 2;
    const int64_t row = index / pairs;
    const int pair = index % pairs;
    const int64_t token = row / heads;
    const int64_t angle = positions[token] * pairs + pair;
    const float cosine = cosines[angle];
    const float sine = sines[angle];
    const int64_t place = row * depth + pair;
    const float first = static_cast<float>(x[place]);
    const float second = static_cast<float>(x[place + pairs]);
    out[place] = static_cast<T>(first * cosine - second * sine);
    out[place + pairs] = static_cast<T>(second * cosine + first * sine);
}

torch::Tensor rope(torch::Tensor x, torch::Tensor positions, torch::Tensor cosines,
                   torch::Tensor sines) {
    torch::Tensor out = torch::empty_like(x);
    const int heads = x.size(1), depth = x.size(2);
    const int64_t count = x.numel() / 2;
    const dim3 blocks((count + threads - 1) / threads);
    const auto dtype = x.scalar_type();
    AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, dtype, "rope", [&] {
        rotate_pairs<<<blocks, threads, 0, c10::cuda::getCurrentCUDAStream()>>>(
            x.data_ptr<scalar_t>(), positions.data_ptr<int64_t>(), cosines.data_ptr<float>(),
            sines.data_ptr<float>(), out.data_ptr<scalar_t>(), count, heads, depth);
    });
    C10_CUDA_KERNEL_LAUNCH_CHECK();
    return out;
}
"""

extension = load_inline(
    "rope_cuda",
    cpp_sources="torch::Tensor rope(torch::Tensor, torch::Tensor, torch::Tensor, torch::Tensor);",
    cuda_sources=CUDA_SOURCE,
    functions=["rope"],
    extra_cuda_cflags=["-O3"],
)


class ModelNew(nn.Module):
    def forward(self, x, positions, cosines, sines):
        cosines, sines = cosines.contiguous(), sines.contiguous()
        return extension.rope(x.contiguous(), positions.contiguous(), cosines, sines)
