"""A group norm, for groups that fit in one program."""

import torch
import triton
import triton.language as tl
from torch import nn

DTYPE = torch.float32


@triton.jit
def norm_of_groups(x, weight, bias, out, groups, channels, pixels, eps, WIDTH: tl.constexpr):
    count = channels // groups * pixels
    lanes = tl.arange(0, WIDTH)
    inside = lanes < count
    places = tl.program_id(0).to(tl.int64) * count + lanes
    row = tl.load(x + places, mask=inside, other=0.0).to(tl.float32)
    mean = tl.sum(row) / count
    deviations = tl.where(inside, row - mean, 0.0)
    scale = tl.rsqrt(tl.sum(deviations * deviations) / count + eps)
    group = tl.program_id(0) % groups
    channel = group * (channels // groups) + lanes // pixels
    weights = tl.load(weight + channel, mask=inside).to(tl.float32)
    biases = tl.load(bias + channel, mask=inside).to(tl.float32)
    tl.store(out + places, deviations * scale * weights + biases, mask=inside)


class ModelNew(nn.Module):
    def __init__(self, groups, channels):
        super().__init__()
        self.norm = nn.GroupNorm(groups, channels, dtype=DTYPE)

    def forward(self, x):
        x, norm = x.contiguous(), self.norm
        out = torch.empty_like(x)
        images, channels = x.shape[:2]
        groups, pixels = norm.num_groups, x.shape[2] * x.shape[3]
        width = triton.next_power_of_2(channels // groups * pixels)
        norm_of_groups[(images * groups,)](
            x, norm.weight, norm.bias, out, groups, channels, pixels, norm.eps, width
        )
        return out
