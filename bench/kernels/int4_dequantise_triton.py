"""Group-wise int4 dequantisation, with one program for each stretch of a row."""

import torch
import triton
import triton.language as tl
from torch import nn


@triton.jit
def unpack_rows(packed, scales, zeros, out, columns, groups, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    lanes = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    inside = lanes < columns
    group = row * groups + lanes // (columns // groups)
    scale = tl.load(scales + group, mask=inside).to(tl.float32)
    zero = tl.load(zeros + group, mask=inside).to(tl.int32)
    places = row * columns + lanes
    both = tl.load(packed + places, mask=inside).to(tl.int32)
    low = both & 15
    high = both >> 4
    tl.store(out + 2 * places, (low - zero) * scale, mask=inside)
    tl.store(out + 2 * places + 1, (high - zero) * scale, mask=inside)


class ModelNew(nn.Module):
    def forward(self, packed, scales, zeros):
        packed, scales, zeros = packed.contiguous(), scales.contiguous(), zeros.contiguous()
        rows, columns = packed.shape
        out = torch.empty(rows, 2 * columns, dtype=scales.dtype, device=scales.device)
        block = 128
        grid = (rows, triton.cdiv(columns, block))
        unpack_rows[grid](packed, scales, zeros, out, columns, scales.shape[1], block)
        return out
