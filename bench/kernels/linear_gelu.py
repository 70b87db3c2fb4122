"""A linear layer with a bias, followed by the exact GELU."""

import torch
from torch import nn
from torch.nn import functional

DTYPE = torch.float32


class Model(nn.Module):
    def __init__(self, depth, columns):
        super().__init__()
        self.linear = nn.Linear(depth, columns, dtype=DTYPE)

    def forward(self, x):
        return functional.gelu(self.linear(x))


def get_inputs():
    return [torch.randn(75, 205).to(DTYPE)]


def get_init_inputs():
    return [205, 139]
