"""Proves that two different indices, as from argmax or topk, point at equal values."""

from dataclasses import dataclass, replace
from typing import Any

import torch

from warpjudge._worker import operators
from warpjudge._worker.operators import Arguments, Model

_SELECTING = {"argmax", "argmin", "max", "min", "median", "kthvalue", "topk", "sort", "argsort"}
_SEVERAL = {"topk", "sort", "argsort"}
_LEAST_ROUNDING = 1e-5  # of a computed value, as a share of its size


@dataclass
class _Selection:
    source: torch.Tensor
    dim: int
    indices: torch.Tensor  # with as many dimensions as the source
    is_input: bool  # so no rounding can have come between

    def cut_to(self, count: int) -> "_Selection":
        """With only the first few of each row, as in `x.argsort()[:, :4]`."""
        length = self.indices.shape[self.dim]
        kept = min(length, length * count // max(self.indices.numel(), 1))
        return replace(self, indices=self.indices.narrow(self.dim, 0, kept))

    def ties_with(self, others: torch.Tensor) -> torch.Tensor:
        size = self.source.shape[self.dim]
        ours = self.source.gather(self.dim, self.indices)
        theirs = self.source.gather(self.dim, others.clamp(0, size - 1))
        tied = ours == theirs
        if ours.is_floating_point() and not self.is_input:
            rounding = max(2 * torch.finfo(ours.dtype).eps, _LEAST_ROUNDING)
            magnitudes = ours.double().abs().nan_to_num(posinf=0)
            tied |= (ours.double() - theirs).abs() <= rounding * (magnitudes + magnitudes.mean())
        repeats = (others.sort(self.dim).values.diff(dim=self.dim) == 0).any(self.dim, keepdim=True)
        return tied & (others >= 0) & (others < size) & ~repeats


class Selections(operators.OperatorWatch):  # type: ignore[no-untyped-call]
    """Runs the reference, and keeps what each operator that gives indices chose from."""

    def __init__(self, model: Model, arguments: Arguments) -> None:
        super().__init__()
        self._selections: list[_Selection] = []
        self._inputs = {operators.storage_id(t) for t in operators.tensors_in(arguments)}
        with self:
            model(*arguments)

    def settle(self, expected: torch.Tensor, actual: torch.Tensor) -> tuple[torch.Tensor, int]:
        """The expected indices, but the actual ones wherever they tie; and how many those are."""
        for whole in self._selections:
            selection = whole.cut_to(expected.numel())
            if torch.equal(selection.indices.flatten(), expected.flatten().long()):
                others = actual.long().reshape(selection.indices.shape)
                tied = selection.ties_with(others).reshape(expected.shape)
                return torch.where(tied, actual, expected), int((tied & (actual != expected)).sum())
        return expected, 0

    def on_operator(self, operator: Any, args: Arguments, kwargs: dict[str, Any]) -> object:
        result = operator(*args, **kwargs)
        name = operator._schema.name.partition("::")[2]
        given = {p.name: p.default_value for p in operator._schema.arguments}
        given |= dict(zip(given, args, strict=False)) | kwargs
        # A stable sort leaves no choice, and max without a dim gives no indices.
        if name in _SELECTING and "dim" in given and not given.get("stable"):
            self._note(name, given["self"], given["dim"], operators.tensors_in(result)[-1])
        return result

    def _note(
        self, name: str, source: torch.Tensor, dim: int | None, indices: torch.Tensor
    ) -> None:
        is_input = operators.storage_id(source) in self._inputs
        if dim is None or source.dim() == 0:
            source, dim = source.flatten(), 0
        shape = list(source.shape)
        shape[dim] = -1 if name in _SEVERAL else 1
        self._selections.append(_Selection(source, dim, indices.reshape(shape), is_input))
