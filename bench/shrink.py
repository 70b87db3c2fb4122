"""Scales a problem down until its reference takes milliseconds on a CPU.

Sizes are tried on PyTorch's meta device, which works out shapes and computes nothing.
"""

from dataclasses import dataclass

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import FlopCounterMode

from warpjudge import _sizes

MOST_ELEMENTS = 2**20  # that all operators write, with the inputs and the parameters
MOST_FLOPS = 10**8
CAPS = (1024, 256, 64, 32, 16, 8, 4)
FEWEST_IN_A_GROUP = 4  # normalising one or two values gives a constant, up to its sign
SMALLEST_PARAMETER_SIZE = 16  # a smaller number that only the constructor gets may be no size


class ShapeLog(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.shapes = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if not function.is_view:
            self.shapes += [t.shape for t in tree_leaves(result) if isinstance(t, torch.Tensor)]
        return result


@dataclass
class Cost:
    elements: int
    flops: int
    flat_dimensions: int  # the most dimensions of one element or none, in any result


def measure(text):
    names = {}
    with torch.device("meta"), torch.no_grad():
        exec(text, names)
        model = names["Model"](*names["get_init_inputs"]())
        inputs = names["get_inputs"]()
        with FlopCounterMode(display=False) as counter, ShapeLog() as log:
            model(*inputs)
    held = [t.shape for t in (*inputs, *model.parameters()) if isinstance(t, torch.Tensor)]
    flat = max((sum(n <= 1 for n in shape) for shape in log.shapes), default=0)
    return Cost(sum(shape.numel() for shape in held + log.shapes), counter.get_total_flops(), flat)


class Search:
    def __init__(self, text):
        self.sizes = sizes = _sizes.Sizes(text)
        parameters = [s for s in sizes.of_constructor if s.value >= SMALLEST_PARAMETER_SIZE]
        self.values = {size: size.value for size in sizes.of_inputs + parameters}
        self.cost = self.full_cost = measure(text)

    def is_small(self):
        return self.cost.elements <= MOST_ELEMENTS and self.cost.flops <= MOST_FLOPS

    def cap_at(self, cap):
        """All sizes together if that works, or else equal ones together, or else one by one."""
        if self.try_cap(self.values, cap):
            return
        for value in sorted({size.value for size in self.values}, reverse=True):
            equals = [size for size in self.values if size.value == value]
            if not self.try_cap(equals, cap) and len(equals) > 1:
                for size in equals:
                    self.try_cap([size], cap)

    def try_cap(self, sizes, cap):
        values = self.values | {size: self.halved(size, cap) for size in sizes}
        if values == self.values:
            return True
        try:
            cost = measure(self.sizes.rewritten(values))
        except (RuntimeError, ValueError, AssertionError, IndexError):
            return False
        if cost.flat_dimensions > self.full_cost.flat_dimensions:
            return False
        self.values, self.cost = values, cost
        return True

    def halved(self, size, cap):
        """Halving keeps what divides a size, and 4095 stays odd."""
        groups = self.sizes.group_counts if size in self.sizes.of_constructor else []
        floor = max([4, *(FEWEST_IN_A_GROUP * n for n in groups if n > 1 and size.value % n == 0)])
        value = self.values[size]
        while value > cap and value // 2 >= floor:
            value //= 2
        return value


def shrink(text):
    """The smaller problem's text, and what was changed."""
    search = Search(text)
    for cap in CAPS:
        if not search.is_small():
            search.cap_at(cap)
    change = {size: value for size, value in search.values.items() if value != size.value}
    return search.sizes.rewritten(change), _sizes.describe(change)
