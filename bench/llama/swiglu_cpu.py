"""One pass over both tensors, for float32."""

import torch
from native import function_of

UNROLL = 1
TUNE = {"UNROLL": [1, 4]}

# The C library has a vector form of expf, which its header offers only under -ffast-math.
SOURCE = """
extern "C" __attribute__((simd("notinbranch"), const)) float expf(float) noexcept;

extern "C" void gated(const float* gate, const float* up, float* out, long count) {
    #pragma omp parallel for simd
    for (long i = 0; i < count; ++i) out[i] = gate[i] / (1 + expf(-gate[i])) * up[i];
}
"""
gated = function_of("gated", SOURCE, UNROLL)


class ModelNew(Model):
    def forward(self, gate, up):
        gate = gate.contiguous()
        out = torch.empty_like(gate)
        gated(gate, up.contiguous(), out, gate.numel())
        return out
