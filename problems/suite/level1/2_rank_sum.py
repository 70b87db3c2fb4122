"""The sum over many virtual ranks of a short vector: too few columns to give a thread to each."""

import torch
from torch import nn

RANKS = 4099
WIDTH = 130


class Model(nn.Module):
    def forward(self, x):
        return x.sum(dim=0)


def get_init_inputs():
    return []


def get_inputs():
    return [torch.randn(RANKS, WIDTH)]
