"""Layer normalisation of each row, with a weight and a bias for each column."""

import torch
from torch import nn

ROWS = 157
COLUMNS = 301


class Model(nn.Module):
    def __init__(self, columns):
        super().__init__()
        self.norm = nn.LayerNorm(columns)

    def forward(self, x):
        return self.norm(x)


def get_init_inputs():
    return [COLUMNS]


def get_inputs():
    return [torch.randn(ROWS, COLUMNS) + torch.randn(ROWS, 1)]
