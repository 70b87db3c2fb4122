"""Packs a GPU MODE task's `data` into the plain values that cross between workers.

What is not plain becomes a dict with one of the keys below. An output buffer is no input: each call
gets a new one, which the kernel may write, return or ignore.
"""

import functools
import importlib
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

_BUFFER = "=empty"  # a tensor without elements, whose other dimensions are the buffer's
_CLASS = "=class"  # beside the object's attributes
_IN_TORCH = "=torch"  # the name of a dtype
_DEVICE = "=device"

_ALLOCATING = {"empty", "empty_like", "new_empty", "empty_strided"}
_COPYING = {"to", "cuda", "contiguous", "clone", "half", "bfloat16", "float"}
_OWN_TENSORS = {"_parameters", "_buffers", "_modules", "training"}
_IN_EVERY_MODULE = set(vars(nn.Module())) - _OWN_TENSORS


class Buffers(TorchFunctionMode):
    """Finds the tensors that are allocated and never written. It gives them zeros, so that one that
    is written only in part holds the same in every draw."""

    def __init__(self) -> None:
        self._made: dict[int, tuple[torch.Tensor, int]] = {}

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> object:
        result = func(*args, **(kwargs or {}))
        name = getattr(func, "__name__", "")
        if name in _ALLOCATING or (name in _COPYING and args and self.holds(args[0])):
            result.untyped_storage().fill_(0)
            self._made[id(result)] = result, result._version
        return result

    def holds(self, value: object) -> bool:
        if id(value) not in self._made:
            return False
        tensor, version = self._made[id(value)]
        if tensor._version != version or not tensor.is_contiguous():
            return False
        # A kernel, or a write through `.data`, leaves the version as it is.
        return not tensor.view(-1).view(torch.uint8).any()


def packed(value: Any, buffers: Buffers) -> object:
    def pack(item: object) -> object:
        return packed(item, buffers)

    if isinstance(value, torch.Tensor):
        return {_BUFFER: value.new_empty((0, *value.shape))} if buffers.holds(value) else value
    if isinstance(value, torch.dtype):
        return {_IN_TORCH: str(value).removeprefix("torch.")}
    if isinstance(value, torch.device):
        return {_DEVICE: str(value)}
    if isinstance(value, dict):
        return {key: pack(item) for key, item in value.items()}
    if isinstance(value, list | tuple) and not hasattr(value, "_fields"):
        return (list if isinstance(value, list) else tuple)(map(pack, value))
    kind = type(value)
    fields = value._asdict() if hasattr(value, "_asdict") else getattr(value, "__dict__", None)
    if fields is None or kind.__module__ == "builtins" or "<locals>" in kind.__qualname__:
        return value  # a scalar, or something that the oracle goes on to refuse
    left_out = _IN_EVERY_MODULE if isinstance(value, nn.Module) else ()
    attributes = {name: pack(item) for name, item in fields.items() if name not in left_out}
    return {_CLASS: f"{kind.__module__}:{kind.__qualname__}", **attributes}


def unpacked(value: Any) -> Any:
    """This runs within each timed call, on both sides."""
    kind = type(value)
    if kind is tuple or kind is list:
        return kind([v if type(v) is torch.Tensor else unpacked(v) for v in value])
    if kind is not dict:
        return value
    if _BUFFER in value:
        return value[_BUFFER].new_empty(value[_BUFFER].shape[1:])
    if _IN_TORCH in value:
        return getattr(torch, value[_IN_TORCH])
    if _DEVICE in value:
        return torch.device(value[_DEVICE])
    items = {key: unpacked(item) for key, item in value.items()}
    return _instance(items.pop(_CLASS), items) if _CLASS in items else items


def _instance(class_name: str, attributes: dict[str, object]) -> object:
    module, _, name = class_name.partition(":")
    kind: Any = functools.reduce(getattr, name.split("."), importlib.import_module(module))
    if issubclass(kind, tuple):
        return kind(**attributes)
    instance = kind.__new__(kind)
    if isinstance(instance, nn.Module):
        nn.Module.__init__(instance)
    vars(instance).update(attributes)
    return instance
