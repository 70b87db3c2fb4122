"""An exclusive scan over virtual ranks: each gets the sum of those before it, and rank 0 zeros."""

import torch
from torch import nn

RANKS = 11
ELEMENTS = 40_009


class Model(nn.Module):
    def forward(self, x):
        return torch.cat([torch.zeros_like(x[:1]), x[:-1].cumsum(dim=0)])


def get_init_inputs():
    return []


def get_inputs():
    return [torch.randn(RANKS, ELEMENTS)]
