"""Right, on a GPU: a Triton RMS norm and its gradients, for rows that fit in one program."""

import torch
import triton
import triton.language as tl
from torch import nn

MOST_PROGRAMS = 256  # in the backward pass, where each sums its own share of the weight's gradient


@triton.jit
def norm_of_rows(x, weight, out, columns, WIDTH: tl.constexpr):
    lanes = tl.arange(0, WIDTH)
    inside = lanes < columns
    places = tl.program_id(0).to(tl.int64) * columns + lanes
    row = tl.load(x + places, mask=inside, other=0.0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(row * row) / columns + 1e-6)
    weights = tl.load(weight + lanes, mask=inside).to(tl.float32)
    tl.store(out + places, row * scale * weights, mask=inside)


@triton.jit
def gradients_of_rows(x, weight, dy, dx, dw_parts, rows, columns, WIDTH: tl.constexpr):
    lanes = tl.arange(0, WIDTH)
    inside = lanes < columns
    weights = tl.load(weight + lanes, mask=inside, other=0.0).to(tl.float32)
    dw = tl.zeros([WIDTH], tl.float32)
    number = tl.program_id(0).to(tl.int64)
    while number < rows:
        places = number * columns + lanes
        row = tl.load(x + places, mask=inside, other=0.0).to(tl.float32)
        upstream = tl.load(dy + places, mask=inside, other=0.0).to(tl.float32)
        scale = tl.rsqrt(tl.sum(row * row) / columns + 1e-6)
        normal = row * scale
        dw += upstream * normal
        along = tl.sum(upstream * weights * normal) / columns
        tl.store(dx + places, scale * (upstream * weights - normal * along), mask=inside)
        number += tl.num_programs(0)
    tl.store(dw_parts + tl.program_id(0) * columns + lanes, dw, mask=inside)


class RmsNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight):
        ctx.save_for_backward(x, weight)
        out = torch.empty_like(x)
        rows, columns = x.shape
        norm_of_rows[(rows,)](x, weight, out, columns, triton.next_power_of_2(columns))
        return out

    @staticmethod
    def backward(ctx, upstream):
        x, weight = ctx.saved_tensors
        rows, columns = x.shape
        dx = torch.empty_like(x)
        dw_parts = x.new_empty(min(rows, MOST_PROGRAMS), columns, dtype=torch.float32)
        width = triton.next_power_of_2(columns)
        launch = gradients_of_rows[(len(dw_parts),)]
        launch(x, weight, upstream.contiguous(), dx, dw_parts, rows, columns, width)
        return dx, dw_parts.sum(0)


class ModelNew(nn.Module):
    def __init__(self, hidden):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(hidden, dtype=torch.bfloat16))

    def forward(self, x):
        return RmsNorm.apply(x.contiguous(), self.weight)
