"""A kernel that warpjudge has accepted. `apply(model)` puts it into a model."""

import json
from pathlib import Path
from typing import Any

from torch import nn

from ._kernel import Kernel
from ._operator import register
from ._swap import Swapper

__all__ = ["Model", "apply", "ops", "remove", "uses_kernel", "verdict"]


def apply(model: nn.Module, cls: type | None = None) -> int:
    """Swaps the kernel into the modules that are like the judged one, and says how many they were.

    They are found by their class's name and code, unless you vouch for a class with `cls`. A call
    unlike those that were judged goes to the module's own `forward`.
    """
    return _swapper.apply(model, cls)


def remove(model: nn.Module) -> int:
    """Undoes `apply`, and says in how many modules."""
    return _swapper.remove(model)


def uses_kernel(module: nn.Module, /, *args: Any, **kwargs: Any) -> bool:
    """Whether `module(*args, **kwargs)` would run the kernel."""
    return _swapper.uses_kernel(module, args, kwargs)


def Model(*args: Any, **kwargs: Any) -> nn.Module:
    """Builds the problem's `Model`, with the kernel applied."""
    module: nn.Module = _kernel.load().problem.Model(*args, **kwargs)
    _swapper.apply(module, type(module))
    return module


def _blank_module(original: type, *earlier: Any) -> object:
    return _swapper.blank_module(original, earlier)


_folder = Path(__file__).resolve().parent
_kernel = Kernel(_folder, __name__)
verdict: dict[str, Any] = json.loads((_folder / "verdict.json").read_bytes())
ops = register(_kernel)
_swapper = Swapper(_kernel, ops, _blank_module)
