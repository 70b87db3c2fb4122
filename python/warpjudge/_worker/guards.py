"""Moves a call's inputs, and each tensor that it makes, into the native core's guarded memory.

That happens around PyTorch's operators, so their own workspaces keep the usual allocator.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._pytree import keystr, tree_map_only, tree_map_with_path

from warpjudge._worker import operators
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

    def move_inputs(self, arguments: Arguments) -> object:
        def move(path: Any, value: object) -> object:
            if isinstance(value, torch.Tensor) and operators.is_plain(value, self._on_gpu):
                return self._moved(value, "inputs" + keystr(path), unfilled=False)
            return value

        return tree_map_with_path(move, arguments)

    def wrap(self, model: Model) -> Model:
        def call(*arguments: object) -> object:
            self._empty_cache()
            with self:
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

    def _moved(self, tensor: torch.Tensor, name: str, unfilled: bool) -> torch.Tensor:
        size = tensor.untyped_storage().nbytes()
        address = self._allocate(size, name)
        storage = _storage_at(address, tensor.device, size)
        self._blocks[address] = StorageWeakRef(storage), size  # type: ignore[no-untyped-call]
        if not unfilled:
            storage.copy_(tensor.untyped_storage())
        moved = tensor.new_empty(0)
        return moved.set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())

    def _empty_cache(self) -> None:
        """What was moved would otherwise take its memory twice."""
        if self._on_gpu and torch.cuda.memory_reserved() - torch.cuda.memory_allocated() > _MUCH_BYTES:
            torch.cuda.empty_cache()
