"""Top-k expert routing, with one program for each token."""

import torch
import triton
import triton.language as tl
from torch import nn


@triton.jit
def route_rows(logits, shares, experts, columns, chosen, WIDTH: tl.constexpr, SLOTS: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    lanes = tl.arange(0, WIDTH)
    inside = lanes < columns
    places = row * columns + lanes
    scores = tl.load(logits + places, mask=inside, other=-float("inf")).to(tl.float32)
    slots = tl.arange(0, SLOTS)
    picks = tl.full([SLOTS], -float("inf"), tl.float32)
    for slot in range(0, chosen):
        best = tl.max(scores)
        expert = tl.min(tl.where(scores == best, lanes, WIDTH))
        tl.store(experts + row * chosen + slot, expert.to(tl.int64))
        picks = tl.where(slots == slot, best, picks)
        scores = tl.where(lanes == expert, -float("inf"), scores)
    top = tl.max(picks)
    powers = tl.exp(picks - top)
    total = tl.sum(powers)
    used = slots < chosen
    tl.store(shares + row * chosen + slots, powers / total, mask=used)


class ModelNew(nn.Module):
    def __init__(self, chosen):
        super().__init__()
        self.chosen = chosen

    def forward(self, logits):
        logits = logits.contiguous()
        rows, columns = logits.shape
        shares = torch.empty(rows, self.chosen, dtype=logits.dtype, device=logits.device)
        experts = torch.empty_like(shares, dtype=torch.int64)
        width, slots = triton.next_power_of_2(columns), triton.next_power_of_2(self.chosen)
        route_rows[(rows,)](logits, shares, experts, columns, self.chosen, width, slots)
        return shares, experts
