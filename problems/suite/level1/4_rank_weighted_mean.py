"""Federated averaging: the mean over virtual ranks, each with a weight. The weights' sum varies."""

import torch
from torch import nn

RANKS = 12
ELEMENTS = 50_021


class Model(nn.Module):
    def forward(self, x, weights):
        return (x * weights[:, None]).sum(dim=0) / weights.sum()


def get_init_inputs():
    return []


def get_inputs():
    return [torch.randn(RANKS, ELEMENTS), 0.1 + torch.rand(RANKS)]
