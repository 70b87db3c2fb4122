"""Whether a module is like the one that was judged."""

import enum
import functools
import hashlib
import logging
import re
import types
from typing import Any

import numpy as np
import torch
from torch import nn

MISSING: Any = object()
SCALARS = (bool, int, float, str, type(None))


def attribute_at(owner: Any, path: tuple[str, ...]) -> Any:
    for name in path:
        owner = getattr(owner, name, MISSING)
    return owner


def text_of(value: Any, levels: int = 2) -> str:
    """Describes a setting in the same words in every process. It opens `levels` of objects."""
    if isinstance(value, np.ndarray):
        return f"an array with hash {digest_of(value.tolist())}"
    if isinstance(value, torch.Tensor):
        if value.is_meta:
            return "a tensor without values"
        flat = value.detach().cpu().to_dense().resolve_conj().contiguous().view(-1)
        digest = hashlib.sha256(flat.view(torch.uint8).numpy().tobytes()).hexdigest()
        return f"a {value.dtype} tensor of shape {list(value.shape)} with hash {digest[:16]}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(text_of(item, levels) for item in value)}]"
    if isinstance(value, dict):
        return text_of(sorted(value.items(), key=lambda item: str(item[0])), levels)
    if isinstance(value, set | frozenset):
        return text_of(sorted(text_of(item, levels) for item in value))
    if isinstance(value, types.FunctionType):
        held = [cell.cell_contents for cell in value.__closure__ or ()]
        constants = [*value.__code__.co_consts[bool(value.__doc__) :], *held]
        return f"{value.__name__}{[c for c in constants if isinstance(c, int | float)]}"
    if isinstance(value, type | types.BuiltinFunctionType | types.ModuleType):
        return value.__name__
    if value is MISSING:
        return "missing"
    if isinstance(value, functools.partial):
        return text_of([value.func, value.args, value.keywords], levels)
    if isinstance(value, logging.Logger):  # whose name and level change no result
        return "a logger"
    if (
        hasattr(value, "__dict__")
        and not callable(value)
        and not isinstance(value, enum.Enum | str)
    ):
        return type(value).__name__ + (text_of(vars(value), levels - 1) if levels else "")
    has_own_text = any("__repr__" in vars(kind) for kind in type(value).__mro__[:-1])
    return re.sub(" at 0x[0-9a-f]+", "", repr(value)) if has_own_text else type(value).__name__


def digest_of(value: Any) -> str:
    """Unlike the text, it is short and gives no secret away."""
    return hashlib.sha256(text_of(value).encode()).hexdigest()[:16]


def unlike(name: str, ours: str, judged: str) -> str:
    return f"its {name} is {ours}, and the judged module's is {judged}"


def layout_of(module: nn.Module) -> dict[str, str]:
    """The class of each submodule, and the shape of each parameter and buffer."""
    below = {n: type(m).__name__ for n, m in module.named_modules(remove_duplicate=False) if n}
    return below | {name: f"of shape {list(t.shape)}" for name, t in state_of(module).items()}


def state_of(module: nn.Module) -> dict[str, torch.Tensor]:
    parameters = module.named_parameters(remove_duplicate=False)
    return dict(parameters) | dict(module.named_buffers(remove_duplicate=False))


def is_altered(module: nn.Module) -> bool:
    """Whether calling it does more than its class's `forward`."""
    return bool(
        module._forward_hooks
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
        or "forward" in module.__dict__
    )
