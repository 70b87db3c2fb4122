"""Right, on a GPU: SwiGLU and its gradients in Triton, each in one pass."""

import torch
import triton
import triton.language as tl
from torch import nn

BLOCK = 1024


@triton.jit
def gated(gate, up, out, count, BLOCK: tl.constexpr):
    places = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    inside = places < count
    x = tl.load(gate + places, mask=inside).to(tl.float32)
    factor = tl.load(up + places, mask=inside).to(tl.float32)
    tl.store(out + places, x * tl.sigmoid(x) * factor, mask=inside)


@triton.jit
def gradients(gate, up, dy, d_gate, d_up, count, BLOCK: tl.constexpr):
    places = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    inside = places < count
    x = tl.load(gate + places, mask=inside).to(tl.float32)
    factor = tl.load(up + places, mask=inside).to(tl.float32)
    upstream = tl.load(dy + places, mask=inside).to(tl.float32)
    sigmoid = tl.sigmoid(x)
    tl.store(d_gate + places, upstream * factor * sigmoid * (1 + x * (1 - sigmoid)), mask=inside)
    tl.store(d_up + places, upstream * x * sigmoid, mask=inside)


class SwiGlu(torch.autograd.Function):
    @staticmethod
    def forward(ctx, gate, up):
        ctx.save_for_backward(gate, up)
        out = torch.empty_like(gate)
        gated[(triton.cdiv(gate.numel(), BLOCK),)](gate, up, out, gate.numel(), BLOCK)
        return out

    @staticmethod
    def backward(ctx, upstream):
        gate, up = ctx.saved_tensors
        d_gate, d_up = torch.empty_like(gate), torch.empty_like(up)
        launch = gradients[(triton.cdiv(gate.numel(), BLOCK),)]
        launch(gate, up, upstream.contiguous(), d_gate, d_up, gate.numel(), BLOCK)
        return d_gate, d_up


class ModelNew(nn.Module):
    def forward(self, gate, up):
        return SwiGlu.apply(gate.contiguous(), up.contiguous())
