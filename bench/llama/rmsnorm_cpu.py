"""Two passes over each row, for float32."""

import torch
from native import function_of

UNROLL = 1
TUNE = {"UNROLL": [1, 4]}

SOURCE = """
extern "C" void normalise(const float* x, const float* weight, float* out, long count, long width,
                          float eps) {
    #pragma omp parallel for
    for (long row = 0; row < count; row += width) {
        float squares = 0;
        #pragma omp simd reduction(+ : squares)
        for (long i = 0; i < width; ++i) squares += x[row + i] * x[row + i];
        const float scale = 1 / __builtin_sqrtf(squares / width + eps);
        for (long i = 0; i < width; ++i) out[row + i] = x[row + i] * scale * weight[i];
    }
}
"""
normalise = function_of("normalise", SOURCE, UNROLL)


class ModelNew(Model):
    def forward(self, x):
        x = x.contiguous()
        out = torch.empty_like(x)
        normalise(x, self.weight, out, x.numel(), x.shape[-1], self.eps)
        return out
