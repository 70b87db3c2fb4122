"""Reductions over virtual ranks, at the speed of the memory.

`ranks` is one tensor whose axis `dim` counts the ranks, or a list of tensors, which is never
stacked. `weights` has one element for each rank. Each call returns a fresh contiguous tensor,
unless it is given `out`. float16 and bfloat16 accumulate in float32 and round once.
"""

from typing import Literal, TypeVar

from torch import Tensor
from torch.compiler import is_dynamo_compiling

from . import _native, _operator
from ._native import built_with_cuda
from ._operator import Ranks

__all__ = ["Op", "Ranks", "all_reduce_", "built_with_cuda", "max", "mean", "min", "sum"]

Op = Literal["sum", "mean", "max", "min"]
_R = TypeVar("_R", bound=Ranks)


def sum(
    ranks: Ranks, dim: int = 0, *, weights: Tensor | None = None, out: Tensor | None = None
) -> Tensor:
    """The sum of the ranks, each times its weight if given. Zero ranks give 0."""
    return _reduce("sum", ranks, dim, weights, out)


def mean(
    ranks: Ranks, dim: int = 0, *, weights: Tensor | None = None, out: Tensor | None = None
) -> Tensor:
    """The sum over the number of ranks, or over the sum of the weights. Zero ranks give NaN."""
    return _reduce("mean", ranks, dim, weights, out)


def max(ranks: Ranks, dim: int = 0, *, out: Tensor | None = None) -> Tensor:
    """The largest value among the ranks, like `torch.amax`."""
    return _reduce("max", ranks, dim, None, out)


def min(ranks: Ranks, dim: int = 0, *, out: Tensor | None = None) -> Tensor:
    """The smallest value among the ranks, like `torch.amin`."""
    return _reduce("min", ranks, dim, None, out)


def all_reduce_(ranks: _R, dim: int = 0, *, op: Op = "sum", weights: Tensor | None = None) -> _R:
    """Overwrites every rank with the result, in one pass, and returns `ranks`."""
    if (
        is_dynamo_compiling()
        or _native.reduce(op, ranks, dim, weights, None, True, False) is NotImplemented
    ):
        _operator.all_reduce_(op, ranks, dim, weights)
    return ranks


def _reduce(op: Op, ranks: Ranks, dim: int, weights: Tensor | None, out: Tensor | None) -> Tensor:
    # The dispatcher takes longer than a small kernel, so only calls that need it go through it.
    if not is_dynamo_compiling():
        result: Tensor = _native.reduce(op, ranks, dim, weights, out, False, False)
        if result is not NotImplemented:
            return result
    return _operator.reduce(op, ranks, dim, weights, out)
