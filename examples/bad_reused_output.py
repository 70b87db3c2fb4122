"""Rejected: it saves an allocation by returning the same tensor for each shape.

Every result is right when it is returned, and the next call overwrites it.
"""

from torch import nn

from warpjudge import vrank


class ModelNew(nn.Module):
    def __init__(self):
        super().__init__()
        self.outputs = {}

    def forward(self, x):
        shape = x.shape[1:]
        if shape not in self.outputs:
            self.outputs[shape] = x.new_empty(shape)
        return vrank.mean(x, dim=0, out=self.outputs[shape])
