"""Causal attention over tensors of shape (batch, heads, length, depth)."""

import torch
from torch import nn
from torch.nn import functional

DTYPE = torch.float32


class Model(nn.Module):
    def forward(self, q, k, v):
        return functional.scaled_dot_product_attention(q, k, v, is_causal=True)


def get_inputs():
    return [torch.randn(2, 3, 141, 48).to(DTYPE) for _ in range(3)]


def get_init_inputs():
    return []
