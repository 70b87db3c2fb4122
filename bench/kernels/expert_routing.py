"""Picks each token's best experts, the lower index in a tie, and renormalises their weights."""

import torch
from torch import nn

DTYPE = torch.float32


class Model(nn.Module):
    def __init__(self, chosen):
        super().__init__()
        self.chosen = chosen

    def forward(self, logits):
        experts = logits.argsort(dim=-1, descending=True, stable=True)[:, : self.chosen]
        shares = logits.float().softmax(-1).gather(-1, experts)
        return (shares / shares.sum(-1, keepdim=True)).to(logits.dtype), experts.contiguous()


def get_inputs():
    return [torch.randn(203, 72).to(DTYPE)]


def get_init_inputs():
    return [6]
