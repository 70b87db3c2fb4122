"""Making and converting the tensors that `forward` is called with."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_map


def device_of(on_gpu: bool) -> torch.device:
    return torch.device("cuda:0" if on_gpu else "cpu")


def allocator(on_gpu: bool) -> Callable[[str, list[int], list[int]], torch.Tensor]:
    """A function from a dtype's name, a shape and strides to an unfilled tensor."""
    device, empty_strided = device_of(on_gpu), torch.empty_strided
    return lambda dtype, shape, strides: empty_strided(
        shape, strides, dtype=getattr(torch, dtype), device=device
    )


def converted(values: Any, device: torch.device, precision: torch.dtype) -> Any:
    """Nested values with tensors on `device`. Only floating ones change their dtype."""

    def convert(value: object) -> object:
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, torch.Tensor):
            return value.to(device, precision if value.is_floating_point() else value.dtype)
        return value

    return tree_map(convert, values)
