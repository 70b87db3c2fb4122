"""Gives every side's outputs one form: a tensor, or for several a dict by their names."""

from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import _get_current_dispatch_mode

from warpjudge._worker.failures import Unsupported
from warpjudge._worker.formats.sol_inputs import dtype_of, shape_of
from warpjudge._worker.guards import Guarded


class Outputs:
    def __init__(self, tensors: list[dict[str, Any]]) -> None:
        self._tensors = tensors
        self._names = [tensor["name"] for tensor in tensors]
        self._device = torch.device("cpu")
        self._cast: torch.dtype | None = None
        self._make: Callable[..., torch.Tensor] | None = None  # set if destinations are passed
        self._forms: list[tuple[list[int], torch.dtype]] = []
        self._destinations: tuple[list[torch.Tensor], ...] = ()

    def prepare(
        self, sizes: dict[str, int], device: torch.device, cast: torch.dtype | None
    ) -> None:
        """Makes the next call's destinations, which is no part of its time."""
        self._device, self._cast = device, cast
        if self._make is None:
            return
        dtypes = (dtype_of(tensor) for tensor in self._tensors)
        self._forms = [
            (shape_of(tensor, sizes), self._as_cast(dtype))
            for tensor, dtype in zip(self._tensors, dtypes, strict=True)
        ]
        self._destinations = ()  # so that both sets are never there at once
        self._destinations = self._new_destinations()

    def written_by(self, run: Callable[..., object], zeros: bool) -> Callable[..., object]:
        self._make = torch.zeros if zeros else torch.empty

        def call(*inputs: object) -> object:
            # The guards move only what is made while they watch.
            is_guarded = isinstance(_get_current_dispatch_mode(), Guarded)
            passed, kept = self._new_destinations() if is_guarded else self._destinations
            run(*inputs, *passed)
            return self._named(passed if torch.is_grad_enabled() else kept)

        return call

    def returned_by(self, run: Callable[..., object]) -> Callable[..., object]:
        self._make = None
        return lambda *inputs: self._in_form(run(*inputs))

    def returned_by_model(self, model: Any) -> Any:
        if not isinstance(model, torch.nn.Module):
            return self.returned_by(model)
        model.register_forward_hook(lambda _, inputs, result: self._in_form(result))
        return model

    def require_declared(self, outputs: Any, sizes: dict[str, int], path: str) -> None:
        """Otherwise a solution would be blamed for the destinations that it was given."""
        values = list(outputs.values()) if isinstance(outputs, dict) else [outputs]
        if len(values) != len(self._tensors) or isinstance(outputs, list | tuple):
            raise Unsupported(f"{path}: its reference does not return those of `outputs`.")
        for value, tensor in zip(values, self._tensors, strict=True):
            declared = shape_of(tensor, sizes), dtype_of(tensor)
            is_comparable = isinstance(value, torch.Tensor) and "float4" not in tensor["dtype"]
            if is_comparable and (list(value.shape), value.dtype) != declared:
                returned = str(value.dtype).removeprefix("torch.")
                raise Unsupported(
                    f"{path}: `outputs.{tensor['name']}` is {tensor['dtype']}{declared[0]}, and "
                    f"its reference returns {returned}{[*value.shape]}."
                )

    def _as_cast(self, dtype: torch.dtype) -> torch.dtype:
        """A quantiser's codes stay what they are."""
        return (
            self._cast if self._cast and dtype.is_floating_point and dtype.itemsize > 1 else dtype
        )

    def _new_destinations(self) -> tuple[list[torch.Tensor], ...]:
        """Twice, so that a solution cannot put other memory in their place."""
        make: Any = self._make
        passed = [make(shape, dtype=dtype, device=self._device) for shape, dtype in self._forms]
        return passed, [tensor.detach() for tensor in passed]

    def _in_form(self, result: object) -> object:
        """What does not fit stays as it is, and the comparison says how it differs."""
        values: list[Any] = list(result) if isinstance(result, list | tuple) else [result]
        if isinstance(result, dict):
            values = [result.get(name) for name in self._names]
        if len(values) != len(self._names):
            return result
        for place, value in enumerate(values):
            if isinstance(value, int | float):
                dtype = dtype_of(self._tensors[place])
                values[place] = torch.tensor(value, dtype=dtype, device=self._device)
            elif type(value) is torch.Tensor and value.device != self._device:
                values[place] = value.to(self._device)
            # As destinations are. A reference may keep a statistic in float32 whatever it is given.
            if self._cast and type(values[place]) is torch.Tensor:
                values[place] = values[place].to(self._as_cast(values[place].dtype))
        return self._named(values)

    def _named(self, values: list[Any]) -> object:
        return values[0] if len(values) == 1 else dict(zip(self._names, values, strict=True))
