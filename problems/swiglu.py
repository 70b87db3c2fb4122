"""The gated activation between a transformer's two feed-forward products."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, gate, up):
        return nn.functional.silu(gate) * up


def get_init_inputs():
    return []


def get_workloads():
    return [
        {"tokens": 1, "width": 11008},
        {"tokens": 23, "width": 2731},
        {"tokens": 128, "width": 5632},
    ]


def get_inputs(tokens, width):
    return [torch.randn(tokens, width, dtype=torch.bfloat16) for _ in range(2)]
