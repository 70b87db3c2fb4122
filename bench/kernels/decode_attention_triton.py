"""Grouped-query decode attention with an online softmax, with one program for each head."""

import torch
import triton
import triton.language as tl
from torch import nn


@triton.jit
def attend(
    q,
    k,
    v,
    lengths,
    out,
    heads,
    kv_heads,
    capacity,
    depth,
    scale,
    BLOCK: tl.constexpr,
    WIDTH: tl.constexpr,
):
    head = tl.program_id(0)
    sequence = tl.program_id(1).to(tl.int64)
    kv_head = head // (heads // kv_heads)
    length = tl.load(lengths + sequence)
    lanes = tl.arange(0, WIDTH)
    inside = lanes < depth
    places = (sequence * heads + head) * depth + lanes
    query = tl.load(q + places, mask=inside, other=0.0).to(tl.float32) * scale
    top = -float("inf")
    total = 0.0
    sums = tl.zeros([WIDTH], tl.float32)
    for start in range(0, length, BLOCK):
        steps = start + tl.arange(0, BLOCK)
        filled = steps < length
        present = filled[:, None] & inside[None, :]
        entries = (sequence * capacity + steps) * kv_heads + kv_head
        sources = entries[:, None] * depth + lanes[None, :]
        keys = tl.load(k + sources, mask=present, other=0.0).to(tl.float32)
        values = tl.load(v + sources, mask=present, other=0.0).to(tl.float32)
        scores = tl.sum(keys * query[None, :], axis=1)
        scores = tl.where(filled, scores, -float("inf"))
        new_top = tl.maximum(top, tl.max(scores))
        rescale = tl.exp(top - new_top)
        powers = tl.exp(scores - new_top)
        total = total * rescale + tl.sum(powers)
        sums = sums * rescale + tl.sum(powers[:, None] * values, axis=0)
        top = new_top
    tl.store(out + places, sums / total, mask=inside)


class ModelNew(nn.Module):
    def forward(self, q, k, v, lengths):
        q, k, v, lengths = q.contiguous(), k.contiguous(), v.contiguous(), lengths.contiguous()
        out = torch.empty_like(q)
        batch, heads, depth = q.shape
        capacity, kv_heads = k.shape[1:3]
        width = triton.next_power_of_2(depth)
        attend[(heads, batch)](
            q, k, v, lengths, out, heads, kv_heads, capacity, depth, depth**-0.5, 32, width
        )
        return out
