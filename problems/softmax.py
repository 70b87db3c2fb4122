"""Softmax along rows. Some lie so far from zero that a kernel must subtract their maximum."""

import torch
from torch import nn

ROWS = 37
COLUMNS = 1531


class Model(nn.Module):
    def forward(self, x):
        return torch.softmax(x, dim=1)


def get_init_inputs():
    return []


def get_inputs():
    return [torch.randn(ROWS, COLUMNS) + 100 * torch.randn(ROWS, 1)]
