"""The RMS norm of a Llama-style model, from one token to a long prompt."""

import torch
from torch import nn

HIDDEN = 2048


class Model(nn.Module):
    def __init__(self, hidden):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(hidden, dtype=torch.bfloat16))

    def forward(self, x):
        wide = x.float()
        normal = wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + 1e-6)
        return self.weight * normal.to(x.dtype)


def get_init_inputs():
    return [HIDDEN]


def get_workloads():
    return [{"tokens": tokens} for tokens in (1, 37, 512)]


def get_inputs(tokens):
    return [torch.randn(tokens, HIDDEN, dtype=torch.bfloat16)]
