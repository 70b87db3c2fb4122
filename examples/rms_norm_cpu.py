"""Right, on the CPU: an RMS norm and its gradients, in two passes over each row."""

import torch
from torch import nn
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
#include <cmath>

using Half = at::BFloat16;

static float scale_of(const Half* x, int64_t columns) {
    float squares = 0;
    #pragma omp simd reduction(+ : squares)
    for (int64_t i = 0; i < columns; ++i) squares += float(x[i]) * float(x[i]);
    return 1 / std::sqrt(squares / columns + 1e-6f);
}

torch::Tensor forward(torch::Tensor rows, torch::Tensor weights) {
    torch::Tensor result = torch::empty_like(rows);
    const int64_t columns = rows.size(-1);
    const Half* weight = weights.data_ptr<Half>();
    for (int64_t start = 0; start < rows.numel(); start += columns) {
        const Half* x = rows.data_ptr<Half>() + start;
        Half* out = result.data_ptr<Half>() + start;
        const float scale = scale_of(x, columns);
        for (int64_t i = 0; i < columns; ++i) out[i] = float(x[i]) * scale * float(weight[i]);
    }
    return result;
}

std::vector<torch::Tensor> backward(torch::Tensor rows, torch::Tensor weights,
                                    torch::Tensor upstream) {
    torch::Tensor of_rows = torch::empty_like(rows);
    torch::Tensor of_weights = torch::zeros_like(weights, torch::kFloat);
    const int64_t columns = rows.size(-1);
    const Half* weight = weights.data_ptr<Half>();
    float* dw = of_weights.data_ptr<float>();
    for (int64_t start = 0; start < rows.numel(); start += columns) {
        const Half* x = rows.data_ptr<Half>() + start;
        const Half* dy = upstream.data_ptr<Half>() + start;
        Half* dx = of_rows.data_ptr<Half>() + start;
        const float scale = scale_of(x, columns);
        float along = 0;
        #pragma omp simd reduction(+ : along)
        for (int64_t i = 0; i < columns; ++i) {
            const float term = float(dy[i]) * (float(x[i]) * scale);
            dw[i] += term;
            along += term * float(weight[i]);
        }
        along *= scale / columns;
        for (int64_t i = 0; i < columns; ++i)
            dx[i] = scale * (float(dy[i]) * float(weight[i]) - float(x[i]) * along);
    }
    return {of_rows, of_weights};
}
"""

FLAGS = ["-O3", "-march=native", "-fopenmp-simd"]
extension = load_inline(
    "rms_norm_cpu", SOURCE, functions=["forward", "backward"], extra_cflags=FLAGS
)


class RmsNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight):
        ctx.save_for_backward(x, weight)
        return extension.forward(x, weight)

    @staticmethod
    def backward(ctx, upstream):
        return tuple(extension.backward(*ctx.saved_tensors, upstream.contiguous()))


class ModelNew(nn.Module):
    def __init__(self, hidden):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(hidden, dtype=torch.bfloat16))

    def forward(self, x):
        return RmsNorm.apply(x.contiguous(), self.weight)
