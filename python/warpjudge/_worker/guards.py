"""Puts a call's inputs and parameters, and each tensor that it makes, into guarded memory.

That happens around PyTorch's operators, so their own workspaces keep the usual allocator.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._pytree import tree_map_only

from warpjudge._worker import operators, tensors
from warpjudge._worker.operators import Arguments, Model

# Mapping memory is slow, and a loop in Python can make any number of tensors.
_MOST_COPIED = 64
_MOST_UNFILLED = 256
_MUCH_BYTES = 128 << 20

_storage_at: Any = vars(torch._C)["_construct_storage_from_data_pointer"]


class Guarded(operators.OperatorWatch):
    def __init__(
        self,
        allocate: Callable[[int, str], int],
        release: Callable[[int], None],
        settle: Callable[[bool], None],
        on_gpu: bool,
    ) -> None:
        super().__init__()
        self._allocate, self._release, self._settle = allocate, release, settle
        self._on_gpu = on_gpu
        self._blocks: dict[int, tuple[StorageWeakRef, int]] = {}
        self._left = {False: _MOST_COPIED, True: _MOST_UNFILLED}

    def allocate_input(
        self, path: str, dtype: str, shape: list[int], strides: list[int]
    ) -> torch.Tensor:
        tensor = torch.empty(0, dtype=getattr(torch, dtype), device=tensors.device_of(self._on_gpu))
        span = 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
        if 0 in shape:
            return tensor.new_empty_strided(shape, strides)
        storage = self._storage(span * tensor.itemsize, "inputs" + path, tensor.device)
        return tensor.set_(storage, 0, shape, strides)

    def wrap(self, model: Model) -> Model:
        def call(*arguments: object) -> object:
            self._empty_cache()
            with self._moving_parameters(model), self:
                return model(*arguments)

        return call

    def release_unused(self, least_bytes: int = 0) -> None:
        unused = {at: size for at, (storage, size) in self._blocks.items() if storage.expired()}  # type: ignore[no-untyped-call]
        if sum(unused.values()) >= least_bytes:
            for address in unused:
                del self._blocks[address]
                self._release(address)

    def on_operator(self, operator: Any, args: Arguments, kwargs: dict[str, Any]) -> object:
        if operator.is_view:
            return operator(*args, **kwargs)
        self._settle(False)
        self.release_unused(_MUCH_BYTES)
        try:
            result = operator(*args, **kwargs)
        finally:
            self._settle(True)
        given = {operators.storage_id(t) for t in self._plain_ones(args, kwargs)}
        made = {id(t) for t in self._plain_ones(result) if operators.storage_id(t) not in given}
        unfilled = operators.leaves_unfilled(operator)

        def move(tensor: torch.Tensor) -> torch.Tensor:
            if id(tensor) not in made or self._left[unfilled] == 0 or tensor.is_conj():
                return tensor
            self._left[unfilled] -= 1
            dtype = str(tensor.dtype).removeprefix("torch.")
            name = f"a {dtype}{list(tensor.shape)} from {operator.name().partition('::')[2]}"
            return self._moved(tensor, name, unfilled)

        result = tree_map_only(torch.Tensor, move, result)
        if sum(tensor.nbytes for tensor in self._plain_ones(result)) >= _MUCH_BYTES:
            self._empty_cache()
        return result

    def _plain_ones(self, *values: object) -> list[torch.Tensor]:
        return [t for t in operators.tensors_in(values) if operators.is_plain(t, self._on_gpu)]

    @contextlib.contextmanager
    def _moving_parameters(self, model: Model) -> Iterator[None]:
        named = (
            [*model.named_parameters(), *model.named_buffers()]
            if isinstance(model, torch.nn.Module)
            else []
        )
        originals = []
        for name, parameter in named[:_MOST_COPIED]:
            # An RNN's weights must stay side by side in one storage.
            if (
                self._plain_ones(parameter)
                and parameter.untyped_storage().nbytes() == parameter.nbytes <= _MUCH_BYTES
            ):
                original = parameter.data
                parameter.data = self._moved(original, f"self.{name}", unfilled=False)
                originals.append((parameter, original, parameter.data_ptr()))
        try:
            yield
        finally:
            self._settle(False)
            for parameter, original, address in originals:
                if parameter.data_ptr() == address and parameter.shape == original.shape:
                    parameter.data = original.copy_(parameter)

    def _storage(self, size: int, name: str, device: torch.device) -> Any:
        address = self._allocate(size, name)
        storage = _storage_at(address, device, size)
        self._blocks[address] = StorageWeakRef(storage), size  # type: ignore[no-untyped-call]
        return storage

    def _moved(self, tensor: torch.Tensor, name: str, unfilled: bool) -> torch.Tensor:
        storage = self._storage(tensor.untyped_storage().nbytes(), name, tensor.device)
        if not unfilled:
            storage.copy_(tensor.untyped_storage())
        moved = tensor.new_empty(0)
        return moved.set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())

    def _empty_cache(self) -> None:
        """What was moved would otherwise take its memory twice."""
        if (
            self._on_gpu
            and torch.cuda.memory_reserved() - torch.cuda.memory_allocated() > _MUCH_BYTES
        ):
            torch.cuda.empty_cache()
