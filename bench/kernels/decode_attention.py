"""Grouped-query attention of one new token over a cache that is filled to given lengths."""

import torch
from torch import nn

DTYPE = torch.float32


class Model(nn.Module):
    def forward(self, q, k, v, lengths):
        heads, depth = q.shape[1:]
        capacity, kv_heads = k.shape[1:3]
        keys = k.float().repeat_interleave(heads // kv_heads, dim=2)
        values = v.float().repeat_interleave(heads // kv_heads, dim=2)
        scores = torch.einsum("bhd,bshd->bhs", q.float(), keys) * depth**-0.5
        unused = torch.arange(capacity, device=q.device) >= lengths[:, None, None]
        shares = scores.masked_fill(unused, -torch.inf).softmax(-1)
        return torch.einsum("bhs,bshd->bhd", shares, values).to(q.dtype)


def get_inputs():
    q = torch.randn(7, 12, 80).to(DTYPE)
    k, v = (torch.randn(7, 150, 3, 80).to(DTYPE) for _ in range(2))
    return [q, k, v, torch.randint(1, 151, (7,), dtype=torch.int32)]


def get_init_inputs():
    return []
