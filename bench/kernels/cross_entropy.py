"""The cross entropy of each token in float32, which is zero for an ignored token."""

import torch
from torch import nn
from torch.nn import functional

DTYPE = torch.float32


class Model(nn.Module):
    def __init__(self, ignore_index):
        super().__init__()
        self.ignore_index = ignore_index

    def forward(self, logits, targets):
        return functional.cross_entropy(
            logits.float(), targets, ignore_index=self.ignore_index, reduction="none"
        )


def get_inputs():
    targets = torch.randint(0, 3001, (53,)).masked_fill(torch.rand(53) < 0.2, -100)
    return [(2 * torch.randn(53, 3001)).to(DTYPE), targets]


def get_init_inputs():
    return [-100]
