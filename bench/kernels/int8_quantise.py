"""Quantises each row to int8, symmetrically, and returns its float32 scale too."""

import torch
from torch import nn

DTYPE = torch.float32


class Model(nn.Module):
    def __init__(self, eps):
        super().__init__()
        self.eps = eps

    def forward(self, x):
        wide = x.float()
        scales = wide.abs().amax(-1).clamp(min=self.eps) * (1 / 127)
        return (wide / scales[:, None]).round().to(torch.int8), scales


def get_inputs():
    return [torch.randn(41, 1100).to(DTYPE)]


def get_init_inputs():
    return [1e-10]
