"""SwiGLU of rows that hold the gate in their first half."""

import torch
from torch import nn
from torch.nn import functional

DTYPE = torch.float32


class Model(nn.Module):
    def forward(self, x):
        gate, up = x.chunk(2, dim=-1)
        return functional.silu(gate) * up


def get_inputs():
    return [torch.randn(43, 2 * 1101).to(DTYPE)]


def get_init_inputs():
    return []
