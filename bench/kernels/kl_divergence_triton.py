"""KL divergence, with one program that steps through each row."""

import torch
import triton
import triton.language as tl
from torch import nn


@triton.jit
def divergence_of_rows(predicted, target, out, columns, eps, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    sums = tl.zeros([BLOCK], tl.float32)
    for start in range(0, columns, BLOCK):
        lanes = start + tl.arange(0, BLOCK)
        inside = lanes < columns
        places = row * columns + lanes
        shares = tl.load(target + places, mask=inside, other=0.0).to(tl.float32)
        log_predicted = tl.load(predicted + places, mask=inside, other=0.0).to(tl.float32)
        log_target = tl.log(tl.maximum(eps, shares))
        sums += shares * (log_target - log_predicted)
    tl.store(out + row, tl.sum(sums))


class ModelNew(nn.Module):
    def __init__(self, eps):
        super().__init__()
        self.eps = eps

    def forward(self, predicted, target):
        predicted, target = predicted.contiguous(), target.contiguous()
        rows, columns = target.shape
        out = torch.empty(rows, dtype=target.dtype, device=target.device)
        divergence_of_rows[(rows,)](predicted, target, out, columns, self.eps, 256)
        return out
