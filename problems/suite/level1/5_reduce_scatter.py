"""Reduce-scatter by columns, (R, B, R * S) -> (R, B, S): rank r gets shard r of the sum."""

import torch
from torch import nn

RANKS = 6
BATCH = 67
SHARD = 171


class Model(nn.Module):
    def forward(self, x):
        return torch.stack(x.sum(dim=0).chunk(x.shape[0], dim=1))


def get_init_inputs():
    return []


def get_inputs():
    return [torch.randn(RANKS, BATCH, RANKS * SHARD)]
