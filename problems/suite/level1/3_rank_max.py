"""The maximum over virtual ranks, (R, B, D) -> (B, D). In some rows every value is negative."""

import torch
from torch import nn

RANKS = 7
BATCH = 129
WIDTH = 515


class Model(nn.Module):
    def forward(self, x):
        return x.amax(dim=0)


def get_init_inputs():
    return []


def get_inputs():
    return [torch.randn(RANKS, BATCH, WIDTH) + 3 * torch.randn(BATCH, 1)]
