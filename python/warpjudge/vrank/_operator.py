"""vrank as a registered operator, for autograd, torch.compile, vmap and tensor subclasses."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual

from . import _gradients, _native

Ranks = Tensor | list[Tensor] | tuple[Tensor, ...]

# With a `dim`, `tensors` holds one stacked tensor; without, one tensor for each rank.
# torch.library.custom_op would be shorter, but imports torch._dynamo, which takes seconds.
torch.library.define(
    "vrank::reduce", "(str op, Tensor[] tensors, int? dim, Tensor? weights) -> Tensor"
)


def reduce(op: str, ranks: Ranks, dim: int, weights: Tensor | None, out: Tensor | None) -> Tensor:
    is_stacked = isinstance(ranks, Tensor)
    if not is_stacked and dim != 0:
        raise ValueError("a list is reduced over its items, so dim must be 0")
    tensors = [ranks] if isinstance(ranks, Tensor) else list(ranks)
    if not torch.compiler.is_compiling():
        _refuse_tangents([*tensors, weights])
    result: Tensor = torch.ops.vrank.reduce(op, tensors, dim if is_stacked else None, weights)
    if out is None:
        return result
    # copy_ would broadcast, convert and move without a word.
    if out.dtype != result.dtype:
        raise TypeError(f"out has dtype {out.dtype}, but the input has {result.dtype}")
    if out.device != result.device:
        raise ValueError(f"out has device {out.device}, but the input has {result.device}")
    if out.shape != result.shape:
        raise ValueError(f"out has shape {out.shape}, but the result has shape {result.shape}")
    if not torch.compiler.is_compiling():
        _native.refuse_overlapping_out(_addressable([out]), _addressable([*tensors, weights]))
    out.copy_(result)
    return out


def all_reduce_(op: str, ranks: Ranks, dim: int, weights: Tensor | None) -> None:
    # A backward pass may need the values that are about to be overwritten.
    source = ranks
    if torch.is_grad_enabled() and _gradients.reads_ranks(op, weights):
        source = ranks.clone() if isinstance(ranks, Tensor) else [rank.clone() for rank in ranks]
    result = reduce(op, source, dim, weights, None)
    if not torch.compiler.is_compiling():
        _refuse_unwritable([ranks] if isinstance(ranks, Tensor) else list(ranks))
    if isinstance(ranks, Tensor):
        ranks.copy_(result.unsqueeze(dim))
    else:
        for rank in ranks:
            rank.copy_(result)


def _addressable(tensors: Sequence[Tensor | None]) -> list[Tensor]:
    """Leaves out subclasses, which may only stand for memory."""
    plain = (Tensor, torch.nn.Parameter)
    return [t for t in tensors if t is not None and type(t) in plain and not t.is_meta]


def _refuse_unwritable(ranks: list[Tensor]) -> None:
    # copy_ would notice too, but only after the ranks before had been overwritten.
    _native.refuse_overlapping_ranks(_addressable(ranks))
    bases = (rank if rank._base is None else rank._base for rank in ranks)
    if torch.is_grad_enabled() and any(base.requires_grad and base.is_leaf for base in bases):
        raise RuntimeError("all_reduce_ cannot overwrite a leaf that requires grad")


def _refuse_tangents(tensors: list[Tensor | None]) -> None:
    # A registered operator would drop them, and so give a derivative of zero.
    duals = [unpack_dual(t) for t in tensors if t is not None]  # type: ignore[no-untyped-call]
    if any(dual.tangent is not None for dual in duals):
        raise RuntimeError("vrank has no forward-mode derivative")


def _run(op: str, tensors: list[Tensor], dim: int | None, weights: Tensor | None) -> Tensor:
    ranks = tensors if dim is None else tensors[0]
    result: Tensor = _native.reduce(op, ranks, dim or 0, weights, None, False, True)
    if result is NotImplemented:  # The ranks differ in their strides.
        return _run(op, [tensor.contiguous() for tensor in tensors], dim, weights)
    return result


def _rank_axis(shape: torch.Size, dim: int) -> int:
    if not -len(shape) <= dim < len(shape):
        raise IndexError(f"dim {dim} is out of range for shape {tuple(shape)}")
    return dim % len(shape)


def _empty_result(op: str, tensors: list[Tensor], dim: int | None, weights: Any) -> Tensor:
    # One argument on the meta device is enough to end up here, beside others that are real.
    devices = {str(tensor.device) for tensor in [*tensors, weights] if tensor is not None}
    if len(devices) > 1:
        raise ValueError(f"the arguments are on different devices: {', '.join(sorted(devices))}")
    shape = list(tensors[0].shape)
    if dim is not None:
        del shape[_rank_axis(tensors[0].shape, dim)]
    return tensors[0].new_empty(shape)


def _run_batched(
    info: Any, in_dims: Any, op: str, tensors: list[Tensor], dim: int | None, weights: Any
) -> tuple[Tensor, int]:
    if in_dims[3] is not None:
        raise RuntimeError("vrank cannot vmap over weights")
    batched = [
        tensor.expand(info.batch_size, *tensor.shape) if axis is None else tensor.movedim(axis, 0)
        for tensor, axis in zip(tensors, in_dims[1], strict=True)
    ]
    if dim is not None:
        dim = _rank_axis(batched[0].shape[1:], dim) + 1
    return torch.ops.vrank.reduce(op, batched, dim, weights), 0


torch.library.impl("vrank::reduce", ("cpu", "cuda"), _run)
torch.library.register_fake("vrank::reduce", _empty_result)
torch.library.register_vmap("vrank::reduce", _run_batched)
torch.library.register_autograd("vrank::reduce", _gradients.backward, setup_context=_gradients.save)
