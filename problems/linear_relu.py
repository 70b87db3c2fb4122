"""A matrix product with bias and ReLU. No size is a multiple of any usual tile."""

import torch
from torch import nn

ROWS = 75
IN_FEATURES = 333
OUT_FEATURES = 117


class Model(nn.Module):
    def __init__(self, in_features, out_features):
        super().__init__()
        self.linear = nn.Linear(in_features, out_features)

    def forward(self, x):
        return torch.relu(self.linear(x))


def get_init_inputs():
    return [IN_FEATURES, OUT_FEATURES]


def get_inputs():
    return [torch.randn(ROWS, IN_FEATURES)]
