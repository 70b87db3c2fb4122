"""Rotates the two halves of each head by its token's angles, from float32 tables."""

import torch
from torch import nn

DTYPE = torch.float32


class Model(nn.Module):
    def forward(self, x, positions, cosines, sines):
        first, second = x.float().chunk(2, dim=-1)
        cosine, sine = cosines[positions][:, None], sines[positions][:, None]
        halves = [first * cosine - second * sine, second * cosine + first * sine]
        return torch.cat(halves, dim=-1).to(x.dtype)


def get_inputs():
    angles = torch.outer(torch.arange(500), 10000 ** (-torch.arange(36) / 36))
    x, positions = torch.randn(77, 5, 72).to(DTYPE), torch.randint(0, 500, (77,))
    return [x, positions, angles.cos(), angles.sin()]


def get_init_inputs():
    return []
