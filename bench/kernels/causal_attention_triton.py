"""Causal attention in tiles, with an online softmax."""

import torch
import triton
import triton.language as tl
from torch import nn


@triton.jit
def attend(q, k, v, out, length, depth, scale, BLOCK: tl.constexpr, WIDTH: tl.constexpr):
    first_row = tl.program_id(0) * BLOCK
    base = tl.program_id(1).to(tl.int64) * length * depth
    row = first_row + tl.arange(0, BLOCK)[:, None]
    lanes = tl.arange(0, WIDTH)[None, :]
    inside = (row < length) & (lanes < depth)
    places = base + row * depth + lanes
    queries = tl.load(q + places, mask=inside, other=0.0)
    top = tl.full([BLOCK], -float("inf"), tl.float32)
    total = tl.zeros([BLOCK], tl.float32)
    sums = tl.zeros([BLOCK, WIDTH], tl.float32)
    for start in range(0, first_row + BLOCK, BLOCK):
        steps = start + tl.arange(0, BLOCK)
        present = (steps[:, None] < length) & (lanes < depth)
        sources = base + steps[:, None] * depth + lanes
        keys = tl.load(k + sources, mask=present, other=0.0)
        values = tl.load(v + sources, mask=present, other=0.0)
        scores = tl.dot(queries, tl.trans(keys), input_precision="ieee")
        visible = steps[None, :] <= row
        scores = tl.where(visible, scores, -float("inf"))
        new_top = tl.maximum(top, tl.max(scores, axis=1))
        # Scaling after the subtraction keeps the largest power at exactly 1 for huge scores.
        rescale = tl.exp((top - new_top) * scale)
        powers = tl.exp((scores - new_top[:, None]) * scale)
        total = total * rescale + tl.sum(powers, axis=1)
        partial = tl.dot(powers.to(values.dtype), values, input_precision="ieee")
        sums = sums * rescale[:, None] + partial
        top = new_top
    tl.store(out + places, sums / total[:, None], mask=inside)


class ModelNew(nn.Module):
    def forward(self, q, k, v):
        q, k, v = q.contiguous(), k.contiguous(), v.contiguous()
        out = torch.empty_like(q)
        batch, heads, length, depth = q.shape
        block, width = 32, max(16, triton.next_power_of_2(depth))
        grid = (triton.cdiv(length, block), batch * heads)
        attend[grid](q, k, v, out, length, depth, depth**-0.5, block, width)
        return out
