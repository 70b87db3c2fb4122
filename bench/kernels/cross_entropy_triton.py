"""Cross entropy with an online softmax, with one program for each token."""

import torch
import triton
import triton.language as tl
from torch import nn


@triton.jit
def loss_of_rows(logits, targets, out, columns, ignore_index, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    line = logits + row * columns
    top = -float("inf")
    total = 0.0
    for start in range(0, columns, BLOCK):
        lanes = start + tl.arange(0, BLOCK)
        inside = lanes < columns
        scores = tl.load(line + lanes, mask=inside, other=-float("inf")).to(tl.float32)
        new_top = tl.maximum(top, tl.max(scores))
        rescale = tl.exp(top - new_top)
        total = total * rescale + tl.sum(tl.exp(scores - new_top))
        top = new_top
    target = tl.load(targets + row)
    counted = target != ignore_index
    picked = tl.load(line + target, mask=counted, other=0.0).to(tl.float32)
    loss = tl.log(total) + (top - picked)
    tl.store(out + row, tl.where(counted, loss, 0.0))


class ModelNew(nn.Module):
    def __init__(self, ignore_index):
        super().__init__()
        self.ignore_index = ignore_index

    def forward(self, logits, targets):
        logits, targets = logits.contiguous(), targets.contiguous()
        rows, columns = logits.shape
        out = torch.empty(rows, dtype=torch.float32, device=logits.device)
        loss_of_rows[(rows,)](logits, targets, out, columns, self.ignore_index, 1024)
        return out
