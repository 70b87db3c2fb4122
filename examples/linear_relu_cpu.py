"""Right, on the CPU: a tiled matrix product, with its bias and ReLU fused in."""

from torch import nn
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
#include <algorithm>

// This many rows of the weight stay in the cache while the rows of x stream past.
constexpr int64_t tile = 16;

// x is rows x depth, and weight is columns x depth.
template <class T>
void tiled_product(const T* x, const T* weight, const T* bias, T* out, int64_t rows,
                   int64_t columns, int64_t depth) {
    for (int64_t start = 0; start < columns; start += tile) {
        const int64_t end = std::min(start + tile, columns);
        for (int64_t row = 0; row < rows; ++row) {
            for (int64_t column = start; column < end; ++column) {
                float sum = static_cast<float>(bias[column]);
                for (int64_t k = 0; k < depth; ++k) {
                    const float factor = static_cast<float>(weight[column * depth + k]);
                    sum += static_cast<float>(x[row * depth + k]) * factor;
                }
                out[row * columns + column] = static_cast<T>(std::max(sum, 0.0f));
            }
        }
    }
}

torch::Tensor linear_relu(torch::Tensor x, torch::Tensor weight, torch::Tensor bias) {
    TORCH_CHECK(x.is_cpu(), "this kernel runs on the CPU");
    const int64_t rows = x.size(0), columns = weight.size(0);
    torch::Tensor out = torch::empty({rows, columns}, x.options());
    AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, x.scalar_type(), "linear_relu", [&] {
        tiled_product(x.data_ptr<scalar_t>(), weight.data_ptr<scalar_t>(),
                      bias.data_ptr<scalar_t>(), out.data_ptr<scalar_t>(), rows, columns,
                      x.size(1));
    });
    return out;
}
"""

extension = load_inline("linear_relu_cpu", SOURCE, functions=["linear_relu"], extra_cflags=["-O3"])


class ModelNew(nn.Module):
    def __init__(self, in_features, out_features):
        super().__init__()
        self.linear = nn.Linear(in_features, out_features)  # only for its parameters

    def forward(self, x):
        return extension.linear_relu(x.contiguous(), self.linear.weight, self.linear.bias)
