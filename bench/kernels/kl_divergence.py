"""The KL divergence of each row, from log-probabilities and a target that has zeros."""

import torch
from torch import nn

DTYPE = torch.float32


class Model(nn.Module):
    def __init__(self, eps):
        super().__init__()
        self.eps = eps

    def forward(self, predicted, target):
        wide = target.float()
        terms = wide * (wide.clamp(min=self.eps).log() - predicted.float())
        return terms.sum(-1).to(target.dtype)


def get_inputs():
    predicted = torch.randn(45, 1333).log_softmax(-1)
    target = torch.randn(45, 1333).masked_fill(torch.rand(45, 1333) < 0.1, -torch.inf).softmax(-1)
    return [predicted.to(DTYPE), target.to(DTYPE)]


def get_init_inputs():
    return [1e-10]
