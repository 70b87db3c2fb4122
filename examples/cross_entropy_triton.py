"""Right, on a GPU: a Triton cross entropy that reads each row once in either pass."""

import torch
import triton
import triton.language as tl
from torch import nn

BLOCK = 4096


@triton.jit
def losses_of_rows(
    logits, labels, losses, maxima, sums, words: tl.constexpr, ignored, BLOCK: tl.constexpr
):
    token = tl.program_id(0)
    row = logits + token.to(tl.int64) * words
    largest, total = -float("inf"), 0.0
    for start in range(0, words, BLOCK):
        lanes = start + tl.arange(0, BLOCK)
        x = tl.load(row + lanes, mask=lanes < words, other=-float("inf")).to(tl.float32)
        larger = tl.maximum(largest, tl.max(x))
        total = total * tl.exp(largest - larger) + tl.sum(tl.exp(x - larger))
        largest = larger
    label = tl.load(labels + token)
    chosen = tl.load(row + label, mask=label != ignored, other=0.0).to(tl.float32)
    tl.store(losses + token, tl.where(label != ignored, largest - chosen + tl.log(total), 0.0))
    tl.store(maxima + token, largest)
    tl.store(sums + token, total)


@triton.jit
def gradients(logits, labels, maxima, sums, dy, dx, words, ignored, BLOCK: tl.constexpr):
    token = tl.program_id(0)
    lanes = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    places = token.to(tl.int64) * words + lanes
    x = tl.load(logits + places, mask=lanes < words, other=0.0).to(tl.float32)
    label = tl.load(labels + token)
    upstream = tl.where(label != ignored, tl.load(dy + token), 0.0)
    chances = tl.exp(x - tl.load(maxima + token)) / tl.load(sums + token)
    tl.store(dx + places, upstream * tl.where(lanes == label, chances - 1, chances), lanes < words)


class CrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(ctx, logits, labels, ignored):
        tokens, words = logits.shape
        losses, maxima, sums = (logits.new_empty(tokens, dtype=torch.float32) for _ in range(3))
        losses_of_rows[(tokens,)](logits, labels, losses, maxima, sums, words, ignored, BLOCK)
        ctx.save_for_backward(logits, labels, maxima, sums)
        ctx.ignored = ignored
        return losses

    @staticmethod
    def backward(ctx, upstream):
        logits, *kept = ctx.saved_tensors
        tokens, words = logits.shape
        dx = torch.empty_like(logits)
        launch = gradients[(tokens, triton.cdiv(words, BLOCK))]
        launch(logits, *kept, upstream.contiguous(), dx, words, ctx.ignored, BLOCK)
        return dx, None, None


class ModelNew(nn.Module):
    def forward(self, logits, labels, *, ignore_index):
        return CrossEntropy.apply(logits.contiguous(), labels.contiguous(), ignore_index)
