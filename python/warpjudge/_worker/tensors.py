"""Making and converting the tensors that `forward` is called with."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map

from warpjudge._worker.operators import tensors_in

_DRAWS = (torch.rand, torch.randn, torch.randint)
_LARGE_DRAW_ELEMENTS = 1 << 22


def device_of(on_gpu: bool) -> torch.device:
    return torch.device("cuda:0" if on_gpu else "cpu")


def allocator(on_gpu: bool) -> Callable[[str, str, list[int], list[int]], torch.Tensor]:
    """A function from a path, a dtype's name, a shape and strides to an unfilled tensor."""
    device, empty_strided = device_of(on_gpu), torch.empty_strided
    return lambda _, dtype, shape, strides: empty_strided(
        shape, strides, dtype=getattr(torch, dtype), device=device
    )


def lazy_key_bits() -> int:
    """The dispatch keys of a view that is yet to be conjugated or negated."""
    native: Any = torch._C
    keys = (native.DispatchKey.Conjugate, native.DispatchKey.Negative)
    return sum(int(native.DispatchKeySet(key).raw_repr()) for key in keys)


def converted(
    values: Any, device: torch.device, precision: torch.dtype | None = None, *, packs: bool = False
) -> Any:
    """Nested values with tensors on `device`. Only floating ones change their dtype.

    Unless it `packs` them as `Tensor.to` does, slices and broadcast tensors keep their strides.
    """

    def convert(value: object) -> object:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, torch.Tensor):
            return value
        dtype = precision if precision and value.is_floating_point() else value.dtype
        stays = (value.device, value.dtype) == (device, dtype)
        if packs or stays or value.layout != torch.strided or value.is_contiguous():
            return value.to(device, dtype)
        return memory_of(value).to(device, dtype).as_strided(value.shape, value.stride())

    return tree_map(convert, values)


def memory_of(tensor: torch.Tensor) -> torch.Tensor:
    """All from its first element to its last, with any gaps."""
    last = sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    return tensor.detach().as_strided((last + 1 if tensor.numel() else 0,), (1,))


def storages_of(values: object) -> list[tuple[int, int]]:
    """The address and size of each allocation that their tensors keep in use."""
    plain = (t for t in tensors_in(values) if type(t) is torch.Tensor and torch._C._has_storage(t))
    return list({(s.data_ptr(), s.nbytes()) for s in (t.untyped_storage() for t in plain)})


def copied_to_cpu(values: object) -> object:
    """In plain containers, which `torch.load` takes without running any code."""
    if isinstance(values, dict):
        return {key: copied_to_cpu(value) for key, value in values.items()}
    if isinstance(values, tuple | list):
        return [copied_to_cpu(value) for value in values]
    return values.to("cpu", copy=True) if isinstance(values, torch.Tensor) else values


def note_written(values: object) -> None:
    """Tells whoever keeps something for a tensor's `_version` that its contents are changing."""
    torch.autograd.graph.increment_version(tensors_in(values))


class LargeDrawsOnGpu(TorchFunctionMode):
    """Draws large random tensors on the GPU. The CPU's generator takes seconds for each GiB."""

    def __init__(self) -> None:
        self.moved = False

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> object:
        kwargs = kwargs or {}
        if func in _DRAWS and kwargs.keys() <= {"dtype", "requires_grad"} and args:
            shape = args[-1] if isinstance(args[-1], Sequence) else args
            if math.prod(shape) >= _LARGE_DRAW_ELEMENTS:
                self.moved = True
                kwargs = kwargs | {"device": device_of(True)}
        return func(*args, **kwargs)
