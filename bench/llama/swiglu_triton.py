"""One pass over both tensors."""

import torch
import triton
import triton.language as tl

BLOCK = 1024
WARPS = 4
TUNE = {"BLOCK": [1024, 4096], "WARPS": [4, 8]}


@triton.jit
def gated(gate, up, out, count, BLOCK: tl.constexpr):
    places = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    inside = places < count
    x = tl.load(gate + places, mask=inside).to(tl.float32)
    factor = tl.load(up + places, mask=inside).to(tl.float32)
    tl.store(out + places, x * tl.sigmoid(x) * factor, mask=inside)


class ModelNew(Model):
    def forward(self, gate, up):
        gate, up = gate.contiguous(), up.contiguous()
        out, count = torch.empty_like(gate), gate.numel()
        gated[(triton.cdiv(count, BLOCK),)](gate, up, out, count, BLOCK, num_warps=WARPS)
        return out
