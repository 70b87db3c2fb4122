"""Right, on a GPU: a Triton layer norm for rows that fit in one program."""

import torch
import triton
import triton.language as tl
from torch import nn


@triton.jit
def norm_of_rows(x, weight, bias, out, columns, eps, WIDTH: tl.constexpr):
    lanes = tl.arange(0, WIDTH)
    inside = lanes < columns
    places = tl.program_id(0).to(tl.int64) * columns + lanes
    row = tl.load(x + places, mask=inside, other=0.0).to(tl.float32)
    deviations = tl.where(inside, row - tl.sum(row) / columns, 0.0)
    scale = tl.rsqrt(tl.sum(deviations * deviations) / columns + eps)
    weights = tl.load(weight + lanes, mask=inside).to(tl.float32)
    biases = tl.load(bias + lanes, mask=inside).to(tl.float32)
    tl.store(out + places, deviations * scale * weights + biases, mask=inside)


class ModelNew(nn.Module):
    def __init__(self, columns):
        super().__init__()
        self.norm = nn.LayerNorm(columns)  # only for its parameters

    def forward(self, x):
        x, norm = x.contiguous(), self.norm
        out = torch.empty_like(x)
        rows, columns = x.shape
        width = triton.next_power_of_2(columns)
        norm_of_rows[(rows,)](x, norm.weight, norm.bias, out, columns, norm.eps, width)
        return out
