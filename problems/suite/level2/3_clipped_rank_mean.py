"""The mean of the ranks' gradients, each first clipped to a norm. About half are over it."""

import torch
from torch import nn

RANKS = 16
ELEMENTS = 30_011
MAX_NORM = 170.0


class Model(nn.Module):
    def __init__(self, max_norm):
        super().__init__()
        self.max_norm = max_norm

    def forward(self, gradients):
        norms = torch.linalg.vector_norm(gradients, dim=1, keepdim=True)
        return (gradients * (self.max_norm / norms.clamp(min=self.max_norm))).mean(dim=0)


def get_init_inputs():
    return [MAX_NORM]


def get_inputs():
    return [torch.randn(RANKS, ELEMENTS) * (0.5 + torch.rand(RANKS, 1))]
