"""Rotary embedding, with one program for all the heads of a token."""

import torch
import triton
import triton.language as tl
from torch import nn


@triton.jit
def rotate_pairs(
    x, positions, cosines, sines, out, heads, depth, HEIGHT: tl.constexpr, WIDTH: tl.constexpr
):
    token = tl.program_id(0).to(tl.int64)
    pairs = depth // 2
    head = tl.arange(0, HEIGHT)[:, None]
    pair = tl.arange(0, WIDTH)[None, :]
    in_table = pair < pairs
    angles = tl.load(positions + token) * pairs + pair
    cosine = tl.load(cosines + angles, mask=in_table)
    sine = tl.load(sines + angles, mask=in_table)
    inside = (head < heads) & in_table
    places = (token * heads + head) * depth + pair
    first = tl.load(x + places, mask=inside).to(tl.float32)
    second = tl.load(x + places + pairs, mask=inside).to(tl.float32)
    tl.store(out + places, first * cosine - second * sine, mask=inside)
    tl.store(out + places + pairs, second * cosine + first * sine, mask=inside)


class ModelNew(nn.Module):
    def forward(self, x, positions, cosines, sines):
        x, positions = x.contiguous(), positions.contiguous()
        cosines, sines = cosines.contiguous(), sines.contiguous()
        out = torch.empty_like(x)
        tokens, heads, depth = x.shape
        height, width = triton.next_power_of_2(heads), triton.next_power_of_2(depth // 2)
        rotate_pairs[(tokens,)](x, positions, cosines, sines, out, heads, depth, height, width)
        return out
