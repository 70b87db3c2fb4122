"""The backward pass of vrank::reduce, in PyTorch operators so that it can be differentiated too."""

from typing import Any

import torch
from torch import Tensor


def reads_ranks(op: str, weights: Tensor | None) -> bool:
    """Whether the gradients depend on the ranks' values."""
    return op in ("max", "min") or (weights is not None and weights.requires_grad)


def save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    op, tensors, dim, weights = inputs
    ctx.op, ctx.dim = op, dim
    ctx.ranks = len(tensors) if dim is None else tensors[0].shape[dim]
    kept_output = None if op == "sum" else output  # A sum may then be added to in place.
    ctx.save_for_backward(weights, *([kept_output, *tensors] if reads_ranks(op, weights) else []))


def backward(ctx: Any, grad: Tensor) -> tuple[None, list[Tensor], None, Tensor | None]:
    # Every form is worked with the ranks along the first axis.
    weights, *saved = ctx.saved_tensors
    weights_grad = None
    if saved:
        output, *tensors = saved
        stacked = torch.stack(tensors) if ctx.dim is None else tensors[0].movedim(ctx.dim, 0)

    if ctx.op in ("max", "min"):
        is_extreme = stacked == output
        grads = is_extreme * (grad / is_extreme.sum(0))  # Ties share, as in torch.amax.
    elif weights is None:
        grads = (grad / ctx.ranks if ctx.op == "mean" else grad).expand(ctx.ranks, *grad.shape)
    else:
        wide = torch.promote_types(grad.dtype, torch.float32)
        scaled = grad.to(wide) / weights.to(wide).sum() if ctx.op == "mean" else grad.to(wide)
        grads = (weights.to(wide).reshape(ctx.ranks, *[1] * grad.dim()) * scaled).to(grad.dtype)
        if saved:
            offsets = stacked - output.to(wide) if ctx.op == "mean" else stacked
            products = (offsets * scaled).reshape(ctx.ranks, grad.numel())
            totals = products.sum(1)
            if ctx.op == "mean":  # Their weighted mean is zero, but for the output's rounding.
                totals = totals - (totals * weights.to(wide)).sum() / weights.to(wide).sum()
            weights_grad = totals.to(weights.dtype)

    ranks_grads = list(grads.unbind(0)) if ctx.dim is None else [grads.movedim(0, ctx.dim)]
    return None, ranks_grads, None, weights_grad
