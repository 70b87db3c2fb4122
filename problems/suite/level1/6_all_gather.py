"""All-gather by columns, (R, B, S) -> (R, B, R * S): each rank gets its own copy of all shards."""

import torch
from torch import nn

RANKS = 6
BATCH = 67
SHARD = 171


class Model(nn.Module):
    def forward(self, x):
        return torch.cat(x.unbind(dim=0), dim=1).repeat(x.shape[0], 1, 1)


def get_init_inputs():
    return []


def get_inputs():
    return [torch.randn(RANKS, BATCH, SHARD)]
