"""Whether a module is like the one that was judged."""

import hashlib
import types
from typing import Any

import torch
from torch import nn

MISSING: Any = object()
SCALARS = (bool, int, float, str, type(None))


def attribute_at(owner: Any, path: tuple[str, ...]) -> Any:
    for name in path:
        owner = getattr(owner, name, MISSING)
    return owner


def text_of(value: Any) -> str:
    """Describes a setting that is no scalar, in the same words in every process."""
    if isinstance(value, torch.Tensor):
        if value.is_meta:
            return "a tensor without values"
        flat = value.detach().cpu().contiguous().view(-1)
        digest = hashlib.sha256(flat.view(torch.uint8).numpy().tobytes()).hexdigest()
        return f"a {value.dtype} tensor of shape {list(value.shape)} with hash {digest[:16]}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(text_of, value))}]"
    if isinstance(value, dict):
        return text_of(sorted(value.items(), key=lambda item: str(item[0])))
    if isinstance(value, set | frozenset):
        return text_of(sorted(map(text_of, value)))
    if isinstance(value, types.FunctionType):
        held = [cell.cell_contents for cell in value.__closure__ or ()]
        constants = [*value.__code__.co_consts[bool(value.__doc__) :], *held]
        return f"{value.__name__}{[c for c in constants if isinstance(c, int | float)]}"
    if isinstance(value, type | types.BuiltinFunctionType | types.ModuleType):
        return value.__name__
    if value is MISSING:
        return "missing"
    has_own_text = any("__repr__" in vars(kind) for kind in type(value).__mro__[:-1])
    return repr(value) if has_own_text else type(value).__name__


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
