"""The mean over 8 virtual ranks of 2^24 elements: 512 MiB in fp32, so memory sets the pace."""

import torch
from kernelbench.distributed_collectives import default_device
from torch import nn

RANKS = 8
ELEMENTS = 2**24


class Model(nn.Module):
    def forward(self, x):
        return x.mean(dim=0)


def get_init_inputs():
    return []


def get_inputs():
    return [torch.randn(RANKS, ELEMENTS, device=default_device())]
