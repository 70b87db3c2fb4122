"""A matrix product in tiles, with the bias and GELU fused."""

import torch
import triton
import triton.language as tl
from torch import nn

DTYPE = torch.float32


@triton.jit
def multiply_tiles(x, weight, bias, out, rows, columns, depth, BLOCK: tl.constexpr):
    row = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    column = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)[None, :]
    in_rows = row < rows
    in_columns = column < columns
    sums = tl.zeros([BLOCK, BLOCK], tl.float32)
    for start in range(0, depth, BLOCK):
        steps = start + tl.arange(0, BLOCK)
        in_x = in_rows & (steps[None, :] < depth)
        in_weight = in_columns & (steps[:, None] < depth)
        left = tl.load(x + row * depth + steps[None, :], mask=in_x, other=0.0)
        right = tl.load(weight + column * depth + steps[:, None], mask=in_weight, other=0.0)
        sums += tl.dot(left, right, input_precision="ieee")
    biases = tl.load(bias + column, mask=in_columns).to(tl.float32)
    values = sums + biases
    shares = 0.5 * (1.0 + tl.erf(values * 0.70710678))
    inside = in_rows & in_columns
    tl.store(out + row * columns + column, values * shares, mask=inside)


class ModelNew(nn.Module):
    def __init__(self, depth, columns):
        super().__init__()
        self.linear = nn.Linear(depth, columns, dtype=DTYPE)

    def forward(self, x):
        x, weight, bias = x.contiguous(), self.linear.weight, self.linear.bias
        rows, depth = x.shape
        columns, block = weight.shape[0], 32
        out = torch.empty(rows, columns, dtype=x.dtype, device=x.device)
        grid = (triton.cdiv(rows, block), triton.cdiv(columns, block))
        multiply_tiles[grid](x, weight, bias, out, rows, columns, depth, block)
        return out
