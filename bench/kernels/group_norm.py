"""A group norm of images, with a weight and a bias for each channel."""

import torch
from torch import nn

DTYPE = torch.float32


class Model(nn.Module):
    def __init__(self, groups, channels):
        super().__init__()
        self.norm = nn.GroupNorm(groups, channels, dtype=DTYPE)

    def forward(self, x):
        return self.norm(x)


def get_inputs():
    return [torch.randn(5, 24, 13, 15).to(DTYPE)]


def get_init_inputs():
    return [4, 24]
