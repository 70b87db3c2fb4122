"""An int8 quantiser, for rows that fit in one program."""

import torch
import triton
import triton.language as tl
from torch import nn
from triton.language.extra import libdevice


@triton.jit
def quantise_rows(x, out, scales, columns, eps, WIDTH: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    lanes = tl.arange(0, WIDTH)
    inside = lanes < columns
    places = row * columns + lanes
    values = tl.load(x + places, mask=inside, other=0.0).to(tl.float32)
    scale = tl.maximum(eps, tl.max(tl.abs(values))) * (1.0 / 127.0)
    tl.store(scales + row, scale)
    # Triton's usual division is approximate, and would round some ties the other way.
    levels = libdevice.rint(tl.div_rn(values, scale))
    tl.store(out + places, levels.to(tl.int8), mask=inside)


class ModelNew(nn.Module):
    def __init__(self, eps):
        super().__init__()
        self.eps = eps

    def forward(self, x):
        x = x.contiguous()
        rows, columns = x.shape
        out = torch.empty_like(x, dtype=torch.int8)
        scales = torch.empty(rows, dtype=torch.float32, device=x.device)
        quantise_rows[(rows,)](x, out, scales, columns, self.eps, triton.next_power_of_2(columns))
        return out, scales
