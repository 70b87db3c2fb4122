"""A float32 matrix product."""

import torch
from torch import nn

ROWS = 2048
DEPTH = 2048
COLUMNS = 2048


class Model(nn.Module):
    def forward(self, a, b):
        return a @ b


def get_init_inputs():
    return []


def get_inputs():
    return [torch.randn(ROWS, DEPTH), torch.randn(DEPTH, COLUMNS)]
