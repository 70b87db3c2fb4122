"""Unpacks int4 weights, low half first, with a scale and a zero point for each group."""

import torch
from torch import nn

DTYPE = torch.float32


class Model(nn.Module):
    def forward(self, packed, scales, zeros):
        levels = torch.stack([packed & 15, packed >> 4], dim=-1).reshape(*scales.shape, -1)
        centred = levels.to(scales.dtype) - zeros[..., None].to(scales.dtype)
        return (centred * scales[..., None]).flatten(1)


def get_inputs():
    packed = torch.randint(0, 256, (67, 176), dtype=torch.uint8)
    scales = (0.01 + 0.1 * torch.rand(67, 11)).to(DTYPE)
    return [packed, scales, torch.randint(0, 16, (67, 11), dtype=torch.uint8)]


def get_init_inputs():
    return []
