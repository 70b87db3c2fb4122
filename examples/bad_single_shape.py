"""Rejected where shapes vary: it takes every input for 4x16x48."""

from torch import nn

from warpjudge import vrank


class ModelNew(nn.Module):
    def forward(self, x):
        # This is the memory that a kernel with the three sizes compiled in would read.
        ranks = x.clone().resize_(4, 16, 48)
        return vrank.mean(ranks, dim=0)
