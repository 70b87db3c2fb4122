"""Right, on the CPU: a self-contained C++ kernel for any shape, in fp32, fp16 or bf16."""

from torch import nn
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
#include <algorithm>

// The sums of one tile stay in the L1 cache while the ranks stream past.
constexpr int64_t tile = 1024;

template <class T>
void mean_of_ranks(const T* x, T* out, int64_t ranks, int64_t width) {
    for (int64_t start = 0; start < width; start += tile) {
        const int64_t count = std::min(tile, width - start);
        float sums[tile] = {};
        for (int64_t rank = 0; rank < ranks; ++rank) {
            const T* row = x + rank * width + start;
            for (int64_t i = 0; i < count; ++i) sums[i] += static_cast<float>(row[i]);
        }
        for (int64_t i = 0; i < count; ++i) out[start + i] = static_cast<T>(sums[i] / ranks);
    }
}

torch::Tensor rank_mean(torch::Tensor x) {
    TORCH_CHECK(x.is_cpu(), "this kernel runs on the CPU");
    x = x.contiguous();
    torch::Tensor out = torch::empty(x.sizes().slice(1), x.options());
    AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, x.scalar_type(), "rank_mean", [&] {
        mean_of_ranks(x.data_ptr<scalar_t>(), out.data_ptr<scalar_t>(), x.size(0), out.numel());
    });
    return out;
}
"""

extension = load_inline("rank_mean_cpu", SOURCE, functions=["rank_mean"], extra_cflags=["-O3"])


class ModelNew(nn.Module):
    def forward(self, x):
        return extension.rank_mean(x)
