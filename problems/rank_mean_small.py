"""The mean over virtual ranks, (R, B, D) -> (B, D). Each trial has another shape near 4x16x48."""

import torch
from kernelbench.distributed_collectives import default_device
from torch import nn

RANKS = 4
BATCH = 16
WIDTH = 48


class Model(nn.Module):
    def forward(self, x):
        return x.mean(dim=0)


def get_init_inputs():
    return []


def get_inputs():
    # The judge puts popcorn_pri among a problem's globals, as PopcornBench does.
    vary = popcorn_pri.jitter_int
    shape = [vary(size, min_ratio=0.5, max_ratio=1.5) for size in (RANKS, BATCH, WIDTH)]
    return [torch.randn(shape, device=default_device())]
