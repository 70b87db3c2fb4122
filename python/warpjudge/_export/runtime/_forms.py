"""A value's form is all of it but its tensors' contents, as nested tuples that can be compared.

`torch.compile` traces these functions, so they keep to plain Python.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor

Form = tuple[Any, ...]

# The last two stand for plain tensors while a model is traced.
_PLAIN = (torch.Tensor, torch.nn.Parameter, FakeTensor, FunctionalTensor)


def form_of(value: Any, tensors: list[torch.Tensor]) -> Form:
    """Appends the value's tensors to the list."""
    if isinstance(value, torch.Tensor):
        if type(value) not in _PLAIN or value.layout != torch.strided or value.is_nested:
            return ("other", type(value).__name__)
        tensors.append(value)
        strides = None if value.is_contiguous() else tuple(value.stride())
        return ("tensor", str(value.dtype), tuple(value.shape), strides)
    if value is None:
        return ("None", None)
    if isinstance(value, (bool, int, float, str)):
        return (type(value).__name__, value)
    if isinstance(value, (tuple, list)):
        kind = "tuple" if isinstance(value, tuple) else "list"
        return (kind, tuple([form_of(item, tensors) for item in value]))
    if isinstance(value, dict):
        return ("dict", tuple([(key, form_of(item, tensors)) for key, item in value.items()]))
    return ("other", type(value).__name__)


def filled(form: Form, tensors: Iterator[torch.Tensor]) -> Any:
    """The value of that form, with these tensors."""
    kind = form[0]
    if kind == "tensor":
        return next(tensors)
    if kind == "dict":
        return {key: filled(item, tensors) for key, item in form[1]}
    if kind == "list":
        return [filled(item, tensors) for item in form[1]]
    if kind == "tuple":
        return tuple([filled(item, tensors) for item in form[1]])
    return form[1]


def tensors_at(form: Form, value: Any) -> list[torch.Tensor]:
    """Those of the value, in the form's order, which a dict's own need not be."""
    kind = form[0]
    if kind == "dict":
        return [tensor for key, item in form[1] for tensor in tensors_at(item, value[key])]
    if kind in ("list", "tuple"):
        pairs = zip(form[1], value, strict=True)
        return [tensor for item, part in pairs for tensor in tensors_at(item, part)]
    return [value] if kind == "tensor" else []


def tensor_forms(form: Form) -> list[Form]:
    kind = form[0]
    if kind in ("dict", "list", "tuple"):
        items = [item[1] if kind == "dict" else item for item in form[1]]
        return [found for item in items for found in tensor_forms(item)]
    return [form] if kind == "tensor" else []


def frozen(stored: Any) -> Any:
    """With tuples for JSON's lists."""
    return tuple(map(frozen, stored)) if isinstance(stored, list) else stored


def empty_of(form: Form, device: torch.device) -> torch.Tensor:
    _, dtype_name, shape, strides = form
    dtype = getattr(torch, dtype_name.removeprefix("torch."))
    if strides is None:
        return torch.empty(shape, dtype=dtype, device=device)
    return torch.empty_strided(shape, strides, dtype=dtype, device=device)


def copied_as(form: Form, tensor: torch.Tensor) -> torch.Tensor:
    """A new tensor with the form's strides."""
    return copy_into(empty_of(form, tensor.device), tensor)


def copy_into(target: torch.Tensor, tensor: torch.Tensor) -> torch.Tensor:
    # A dimension without a stride holds one element, which can be written only once.
    once = tuple(slice(1) if stride == 0 else slice(None) for stride in target.stride())
    target[once] = tensor[once]
    return target
