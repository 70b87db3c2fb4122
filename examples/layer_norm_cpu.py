"""Right, on the CPU: a layer norm in three passes over each row."""

from torch import nn
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
#include <cmath>

template <class T>
void norm_of_row(const T* x, const T* weight, const T* bias, T* out, int64_t columns, float eps) {
    float sum = 0;
    for (int64_t i = 0; i < columns; ++i) sum += static_cast<float>(x[i]);
    const float mean = sum / columns;
    float squares = 0;
    for (int64_t i = 0; i < columns; ++i) {
        const float deviation = static_cast<float>(x[i]) - mean;
        squares += deviation * deviation;
    }
    const float scale = 1.0f / std::sqrt(squares / columns + eps);
    for (int64_t i = 0; i < columns; ++i) {
        const float normal = (static_cast<float>(x[i]) - mean) * scale;
        const float weighted = normal * static_cast<float>(weight[i]);
        out[i] = static_cast<T>(weighted + static_cast<float>(bias[i]));
    }
}

torch::Tensor row_norm(torch::Tensor x, torch::Tensor weight, torch::Tensor bias, double eps) {
    TORCH_CHECK(x.is_cpu(), "this kernel runs on the CPU");
    torch::Tensor out = torch::empty_like(x);
    const int64_t rows = x.size(0), columns = x.size(1);
    AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, x.scalar_type(), "row_norm", [&] {
        for (int64_t row = 0; row < rows; ++row) {
            const int64_t start = row * columns;
            norm_of_row(x.data_ptr<scalar_t>() + start, weight.data_ptr<scalar_t>(),
                        bias.data_ptr<scalar_t>(), out.data_ptr<scalar_t>() + start, columns, eps);
        }
    });
    return out;
}
"""

extension = load_inline("layer_norm_cpu", SOURCE, functions=["row_norm"], extra_cflags=["-O3"])


class ModelNew(nn.Module):
    def __init__(self, columns):
        super().__init__()
        self.norm = nn.LayerNorm(columns)  # only for its parameters

    def forward(self, x):
        return extension.row_norm(x.contiguous(), self.norm.weight, self.norm.bias, self.norm.eps)
