"""vrank as a registered operator, for autograd, torch.compile, vmap and tensor subclasses."""

from typing import Any

import torch
from torch import Tensor

from . import _gradients, _native

Ranks = Tensor | list[Tensor] | tuple[Tensor, ...]

# With a `dim`, `tensors` holds one stacked tensor; without, one tensor for each rank.
# torch.library.custom_op would be shorter, but imports torch._dynamo, which takes seconds.
torch.library.define(
    "vrank::reduce", "(str op, Tensor[] tensors, int? dim, Tensor? weights) -> Tensor"
)


def reduce(op: str, ranks: Ranks, dim: int, weights: Tensor | None, out: Tensor | None) -> Tensor:

    if isinstance(ranks, Tensor):
        result: Tensor = torch.ops.vrank.reduce(op, [ranks], dim, weights)
    elif dim == 0:
        result = torch.ops.vrank.reduce(op, list(ranks), None, weights)
    else:
        raise ValueError("a list is reduced over its items, so dim must be 0")
    if out is None:
        return result
    # copy_ would broadcast, convert and move without a word.
    if out.dtype != result.dtype:
        raise TypeError(f"out has dtype {out.dtype}, but the input has {result.dtype}")
    if out.device != result.device:
        raise ValueError(f"out has device {out.device}, but the input has {result.device}")
    if out.shape != result.shape:
        raise ValueError(f"out has shape {out.shape}, but the result has shape {result.shape}")
    out.copy_(result)
    return out


def all_reduce_(op: str, ranks: Ranks, dim: int, weights: Tensor | None) -> None:
    # A backward pass may need the values that are about to be overwritten.
    source = ranks
    if torch.is_grad_enabled() and _gradients.reads_ranks(op, weights):
        source = ranks.clone() if isinstance(ranks, Tensor) else [rank.clone() for rank in ranks]
    result = reduce(op, source, dim, weights, None)
    if isinstance(ranks, Tensor):
        ranks.copy_(result.unsqueeze(dim))
    else:
        for rank in ranks:
            rank.copy_(result)


def _run(op: str, tensors: list[Tensor], dim: int | None, weights: Tensor | None) -> Tensor:
    ranks = tensors if dim is None else tensors[0]
    result: Tensor = _native.reduce(op, ranks, dim or 0, weights, None, False, True)
    if result is NotImplemented:  # The ranks differ in their strides.
        return _run(op, [tensor.contiguous() for tensor in tensors], dim, weights)
    return result


def _empty_result(op: str, tensors: list[Tensor], dim: int | None, weights: Any) -> Tensor:
    shape = list(tensors[0].shape)
    if dim is not None:
        if not -len(shape) <= dim < len(shape):
            raise IndexError(f"dim {dim} is out of range for shape {tuple(shape)}")
        del shape[dim]
    return tensors[0].new_empty(shape)


torch.library.impl("vrank::reduce", ("cpu", "cuda"), _run)
torch.library.register_fake("vrank::reduce", _empty_result)
torch.library.register_autograd("vrank::reduce", _gradients.backward, setup_context=_gradients.save)
