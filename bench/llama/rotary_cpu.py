"""One pass over each head, for float32."""

import torch
from native import function_of

UNROLL = 1
TUNE = {"UNROLL": [1, 4]}

SOURCE = """
extern "C" void rotate(const float* x, const float* cosines, const float* sines, float* out,
                       long batch, long length, long heads, long width) {
    #pragma omp parallel for
    for (long head = 0; head < batch * length * heads; ++head) {
        const long half = width / 2, at = head * width, angle = head / heads % length * width;
        #pragma omp simd
        for (long i = 0; i < half; ++i) {
            const long j = i + half;
            out[at + i] = x[at + i] * cosines[angle + i] - x[at + j] * sines[angle + i];
            out[at + j] = x[at + j] * cosines[angle + j] + x[at + i] * sines[angle + j];
        }
    }
}
"""
rotate = function_of("rotate", SOURCE, UNROLL)


class ModelNew(Model):
    def forward(self, x, cosines, sines):
        x = x.contiguous()
        out = torch.empty_like(x)
        rotate(x, cosines.contiguous(), sines.contiguous(), out, *x.shape)
        return out
