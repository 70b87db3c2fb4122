"""A residual sum and its RMS norm, for rows that fit in one program."""

import torch
import triton
import triton.language as tl
from torch import nn

DTYPE = torch.float32


@triton.jit
def norm_of_sums(x, residual, weight, out, summed, columns, eps, WIDTH: tl.constexpr):
    lanes = tl.arange(0, WIDTH)
    inside = lanes < columns
    places = tl.program_id(0).to(tl.int64) * columns + lanes
    updates = tl.load(x + places, mask=inside, other=0.0).to(tl.float32)
    residuals = tl.load(residual + places, mask=inside, other=0.0).to(tl.float32)
    sums = (updates + residuals).to(summed.dtype.element_ty)
    tl.store(summed + places, sums, mask=inside)
    row = sums.to(tl.float32)
    scale = tl.rsqrt(tl.sum(row * row) / columns + eps)
    weights = tl.load(weight + lanes, mask=inside).to(tl.float32)
    tl.store(out + places, row * scale * weights, mask=inside)


class ModelNew(nn.Module):
    def __init__(self, columns, eps):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(columns, dtype=DTYPE))
        self.eps = eps

    def forward(self, x, residual):
        x, residual = x.contiguous(), residual.contiguous()
        out, summed = torch.empty_like(x), torch.empty_like(x)
        rows, columns = x.shape
        width = triton.next_power_of_2(columns)
        norm_of_sums[(rows,)](x, residual, self.weight, out, summed, columns, self.eps, width)
        return out, summed
