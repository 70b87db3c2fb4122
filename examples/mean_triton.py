"""Right, on a GPU: a Triton kernel for any shape, in fp32, fp16 or bf16."""

import triton
import triton.language as tl
from torch import nn

COLUMNS_PER_PROGRAM = 1024


@triton.jit
def mean_of_ranks(x, out, ranks, width, COLUMNS: tl.constexpr):
    columns = tl.program_id(0).to(tl.int64) * COLUMNS + tl.arange(0, COLUMNS)
    inside = columns < width
    row = x + columns
    sums = tl.zeros([COLUMNS], tl.float32)
    for _ in range(ranks):
        sums += tl.load(row, mask=inside, other=0).to(tl.float32)
        row += width
    tl.store(out + columns, sums / ranks, mask=inside)


class ModelNew(nn.Module):
    def forward(self, x):
        out = x.new_empty(x.shape[1:])
        grid = (triton.cdiv(out.numel(), COLUMNS_PER_PROGRAM),)
        mean_of_ranks[grid](x.contiguous(), out, x.shape[0], out.numel(), COLUMNS_PER_PROGRAM)
        return out
