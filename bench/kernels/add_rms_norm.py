"""Adds a residual, and returns the RMS norm of the sum as well as the sum."""

import torch
from torch import nn

DTYPE = torch.float32


class Model(nn.Module):
    def __init__(self, columns, eps):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(columns, dtype=DTYPE))
        self.eps = eps

    def forward(self, x, residual):
        summed = x + residual
        wide = summed.float()
        normal = wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + self.eps)
        return (normal * self.weight.float()).to(x.dtype), summed


def get_inputs():
    return [torch.randn(37, 1100).to(DTYPE), torch.randn(37, 1100).to(DTYPE)]


def get_init_inputs():
    return [1100, 1e-5]
