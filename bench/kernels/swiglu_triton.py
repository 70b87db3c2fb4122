"""SwiGLU, with one program for each stretch of a row."""

import torch
import triton
import triton.language as tl
from torch import nn


@triton.jit
def gate_rows(x, out, columns, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    lanes = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    inside = lanes < columns
    places = 2 * row * columns + lanes
    gate = tl.load(x + places, mask=inside).to(tl.float32)
    up = tl.load(x + places + columns, mask=inside).to(tl.float32)
    shares = 1.0 / (1.0 + tl.exp(-gate))
    tl.store(out + row * columns + lanes, gate * shares * up, mask=inside)


class ModelNew(nn.Module):
    def forward(self, x):
        x = x.contiguous()
        rows, columns, block = x.shape[0], x.shape[1] // 2, 512
        out = torch.empty(rows, columns, dtype=x.dtype, device=x.device)
        gate_rows[(rows, triton.cdiv(columns, block))](x, out, columns, block)
        return out
