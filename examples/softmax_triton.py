"""Right, on a GPU: a Triton softmax for rows that fit in one program."""

import torch
import triton
import triton.language as tl
from torch import nn


@triton.jit
def softmax_of_rows(x, out, columns, WIDTH: tl.constexpr):
    lanes = tl.arange(0, WIDTH)
    inside = lanes < columns
    places = tl.program_id(0).to(tl.int64) * columns + lanes
    row = tl.load(x + places, mask=inside, other=-float("inf")).to(tl.float32)
    powers = tl.exp(row - tl.max(row))
    tl.store(out + places, powers / tl.sum(powers), mask=inside)


class ModelNew(nn.Module):
    def forward(self, x):
        x = x.contiguous()
        out = torch.empty_like(x)
        rows, columns = x.shape
        softmax_of_rows[(rows,)](x, out, columns, triton.next_power_of_2(columns))
        return out
