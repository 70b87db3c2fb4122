"""Grouped-query decode attention with an online softmax, with one warp for each head."""

from torch import nn
from torch.utils.cpp_extension import load_inline

CUDA_SOURCE = r"""
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>

constexpr int warp = 32;
constexpr int parts = 3;

__device__ float warp_sum(float value) {
    for (int reach = warp / 2; reach > 0; reach /= 2) {
        value += __shfl_xor_sync(0xffffffff, value, reach);
    }
    return value;
}

template <class T>
__global__ void attend(const T* q, const T* k, const T* v, const int* lengths, T* out, int heads,
                       int kv_heads, int capacity, int depth, float scale) {
    const int lane = threadIdx.x, head = blockIdx.x;
    const int64_t sequence = blockIdx.y;
    const int kv_head = head / (heads / kv_heads);
    const int length = lengths[sequence];
    const int64_t start = (sequence * heads + head) * depth;
    float query[parts] = {};
    for (int part = 0; part < parts; ++part) {
        const int d = part * warp + lane;
        if (d < depth) query[part] = static_cast<float>(q[start + d]) * scale;
    }
    float top = -INFINITY;
    float total = 0;
    float sums[parts] = {};
    for (int step = 0; step < length; ++step) {
        const int64_t source = ((sequence * capacity + step) * kv_heads + kv_head) * depth;
        float dot = 0;
        for (int part = 0; part < parts; ++part) {
            const int d = part * warp + lane;
            if (d < depth) dot += query[part] * static_cast<float>(k[source + d]);
        }
        const float score = warp_sum(dot);
        const float new_top = fmaxf(top, score);
        const float rescale = expf(top - new_top);
        const float power = expf(score - new_top);
        total = total * rescale + power;
        for (int part = 0; part < parts; ++part) {
            const int d = part * warp + lane;
            const float value = d < depth ? static_cast<float>(v[source + d]) : 0.0f;
            sums[part] = sums[part] * rescale + power * value;
        }
        top = new_top;
    }
    for (int part = 0; part < parts; ++part) {
        const int d = part * warp + lane;
        if (d < depth) out[start + d] = static_cast<T>(sums[part] / total);
    }
}

torch::Tensor decode_attention(torch::Tensor q, torch::Tensor k, torch::Tensor v,
                               torch::Tensor lengths, double scale) {
    torch::Tensor out = torch::empty_like(q);
    const int batch = q.size(0), heads = q.size(1), depth = q.size(2);
    const int capacity = k.size(1), kv_heads = k.size(2);
    TORCH_CHECK(depth <= parts * warp, "the heads are too deep");
    const auto dtype = q.scalar_type();
    AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, dtype, "decode_attention", [&] {
        attend<<<dim3(heads, batch), warp, 0, c10::cuda::getCurrentCUDAStream()>>>(
            q.data_ptr<scalar_t>(), k.data_ptr<scalar_t>(), v.data_ptr<scalar_t>(),
            lengths.data_ptr<int>(), out.data_ptr<scalar_t>(), heads, kv_heads, capacity, depth,
            static_cast<float>(scale));
    });
    C10_CUDA_KERNEL_LAUNCH_CHECK();
    return out;
}
"""

extension = load_inline(
    "decode_attention_cuda",
    cpp_sources="torch::Tensor decode_attention(torch::Tensor, torch::Tensor, torch::Tensor, "
    "torch::Tensor, double);",
    cuda_sources=CUDA_SOURCE,
    functions=["decode_attention"],
    extra_cuda_cflags=["-O3"],
)


class ModelNew(nn.Module):
    def forward(self, q, k, v, lengths):
        q, k, v = q.contiguous(), k.contiguous(), v.contiguous()
        return extension.decode_attention(q, k, v, lengths.contiguous(), q.shape[-1] ** -0.5)
