"""Causal attention with an online softmax: a warp for each query, and a lane for each key."""

from torch import nn
from torch.utils.cpp_extension import load_inline

CUDA_SOURCE = r"""
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>

constexpr int warp = 32;
constexpr int warps = 8;
constexpr int max_depth = 64;
constexpr int parts = max_depth / warp;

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

template <class T>
__global__ void attend(const T* q, const T* k, const T* v, T* out, int length, int depth,
                       float scale) {
    __shared__ float queries[warps][max_depth];
    __shared__ float keys[warp][max_depth + 1];  // The padding avoids bank conflicts.
    __shared__ float values[warp][max_depth];
    const int lane = threadIdx.x, slot = threadIdx.y;
    const int first_row = blockIdx.x * warps;
    const int row = first_row + slot;
    const int64_t base = int64_t(blockIdx.y) * length * depth;
    for (int d = lane; d < depth; d += warp) {
        const int64_t place = base + row * depth + d;
        queries[slot][d] = row < length ? static_cast<float>(q[place]) * scale : 0.0f;
    }
    float top = -INFINITY;
    float total = 0;
    float sums[parts] = {};
    for (int start = 0; start < first_row + warps; start += warp) {
        for (int j = slot; j < warp; j += warps) {
            for (int d = lane; d < max_depth; d += warp) {
                const bool inside = start + j < length && d < depth;
                const int64_t place = base + (start + j) * depth + d;
                keys[j][d] = inside ? static_cast<float>(k[place]) : 0.0f;
                values[j][d] = inside ? static_cast<float>(v[place]) : 0.0f;
            }
        }
        __syncthreads();
        float dot = 0;
        for (int d = 0; d < depth; ++d) dot += queries[slot][d] * keys[lane][d];
        const float score = start + lane <= row ? dot : -INFINITY;
        const float new_top = fmaxf(top, warp_max(score));
        const float rescale = expf(top - new_top);
        const float power = expf(score - new_top);
        total = total * rescale + warp_sum(power);
        for (int part = 0; part < parts; ++part) {
            float partial = 0;
            for (int j = 0; j < warp; ++j) {
                partial += __shfl_sync(0xffffffff, power, j) * values[j][part * warp + lane];
            }
            sums[part] = sums[part] * rescale + partial;
        }
        top = new_top;
        __syncthreads();
    }
    if (row >= length) return;
    for (int part = 0; part < parts; ++part) {
        const int d = part * warp + lane;
        if (d < depth) out[base + row * depth + d] = static_cast<T>(sums[part] / total);
    }
}

torch::Tensor causal_attention(torch::Tensor q, torch::Tensor k, torch::Tensor v, double scale) {
    torch::Tensor out = torch::empty_like(q);
    const int heads = q.size(0) * q.size(1), length = q.size(2), depth = q.size(3);
    TORCH_CHECK(depth <= max_depth, "the heads are too deep");
    const dim3 blocks((length + warps - 1) / warps, heads);
    const auto dtype = q.scalar_type();
    AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, dtype, "causal_attention", [&] {
        attend<<<blocks, dim3(warp, warps), 0, c10::cuda::getCurrentCUDAStream()>>>(
            q.data_ptr<scalar_t>(), k.data_ptr<scalar_t>(), v.data_ptr<scalar_t>(),
            out.data_ptr<scalar_t>(), length, depth, static_cast<float>(scale));
    });
    C10_CUDA_KERNEL_LAUNCH_CHECK();
    return out;
}
"""

extension = load_inline(
    "causal_attention_cuda",
    cpp_sources="torch::Tensor causal_attention(torch::Tensor, torch::Tensor, torch::Tensor, "
    "double);",
    cuda_sources=CUDA_SOURCE,
    functions=["causal_attention"],
    extra_cuda_cflags=["-O3"],
)


class ModelNew(nn.Module):
    def forward(self, q, k, v):
        q, k, v = q.contiguous(), k.contiguous(), v.contiguous()
        return extension.causal_attention(q, k, v, q.shape[-1] ** -0.5)
