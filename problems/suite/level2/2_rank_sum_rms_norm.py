"""The end of a tensor-parallel layer: sum the ranks' parts, add the residual, and apply RMSNorm."""

import torch
from torch import nn

RANKS = 4
TOKENS = 93
HIDDEN = 1160


class Model(nn.Module):
    def __init__(self, hidden):
        super().__init__()
        self.norm = nn.RMSNorm(hidden, eps=1e-6)

    def forward(self, parts, residual):
        return self.norm(parts.sum(dim=0) + residual)


def get_init_inputs():
    return [HIDDEN]


def get_inputs():
    return [torch.randn(RANKS, TOKENS, HIDDEN), torch.randn(TOKENS, HIDDEN)]
