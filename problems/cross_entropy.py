"""A language model's loss for each token, with the label -100 for padding."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, logits, labels, *, ignore_index):
        return nn.functional.cross_entropy(
            logits.float(), labels, ignore_index=ignore_index, reduction="none"
        )


def get_init_inputs():
    return []


def get_workloads():
    return [
        {"tokens": 64, "vocabulary": 259},
        {"tokens": 13, "vocabulary": 32000},
        {"tokens": 8, "vocabulary": 50257},
    ]


def get_inputs(tokens, vocabulary):
    labels = torch.randint(vocabulary, (tokens,))
    labels[::5] = -100
    logits = torch.randn(tokens, vocabulary, dtype=torch.bfloat16)
    return {"logits": logits, "labels": labels, "ignore_index": -100}
