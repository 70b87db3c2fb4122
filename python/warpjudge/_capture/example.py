"""Loads the user's function, and holds the model and the arguments that it returns."""

import copy
import dataclasses
import importlib
import importlib.machinery
import importlib.util
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch import nn
from torch.utils._pytree import tree_map_only

from warpjudge._capture import CaptureError, UsageError

Arguments = tuple[tuple[Any, ...], dict[str, Any]]

_RETURNS = "(model, arguments) or (model, arguments, keywords)"


@dataclasses.dataclass
class Example:
    model: nn.Module
    arguments: Arguments
    device: torch.device
    folders: list[str]  # from which the user's own modules are imported

    def fresh_arguments(self) -> Arguments:
        """Every run starts alike, though the model may draw numbers or add to a cache."""
        torch.manual_seed(0)
        try:
            return copy.deepcopy(self.arguments)
        except Exception as error:
            raise CaptureError(f"its arguments cannot be copied for each run: {error}") from None

    def run(self, arguments: Arguments) -> object:
        return self.model(*arguments[0], **arguments[1])

    def wait(self) -> None:
        if self.device.type == "cuda":
            torch.cuda.synchronize()


def load(path: str, function: str, on_gpu: bool, keeps_modes: bool) -> Example:
    earlier_path = set(sys.path)
    module, root = _import_file(Path(path).absolute())
    make = getattr(module, function, None)
    if not callable(make):
        raise UsageError(f"{path} has no function {function}")
    returned = make()
    if not isinstance(returned, tuple | list) or len(returned) not in (2, 3):
        raise UsageError(f"{function}() must return {_RETURNS}, not {type(returned).__name__}")
    model = getattr(returned[0], "_orig_mod", returned[0])  # from within torch.compile
    if not isinstance(model, nn.Module):
        raise UsageError(f"{function}() must return an nn.Module first, not {type(model).__name__}")
    if isinstance(model, torch.jit.ScriptModule):
        raise CaptureError("it is TorchScript, which calls its modules where Python cannot see")
    args, kwargs = split_arguments(returned[1])
    if len(returned) == 3:
        if not isinstance(returned[2], Mapping):
            raise UsageError(f"the keywords that {function}() returns third must be a dict")
        kwargs.update(returned[2])
    device = torch.device("cuda:0" if on_gpu else "cpu")
    model.to(device)
    if not keeps_modes:
        model.eval()
    moved: dict[int, torch.Tensor] = {}  # so that a tensor that is passed twice stays one
    arguments = tree_map_only(
        torch.Tensor, lambda t: moved.setdefault(id(t), t.detach().to(device)), (args, kwargs)
    )
    # The user's file may add folders of code. An installed library adds only its own.
    added = [os.path.abspath(f) for f in sys.path if f not in earlier_path and "-packages" not in f]
    return Example(model, arguments, device, [*added, str(root), str(Path.cwd())])


def split_arguments(given: object) -> Arguments:
    """A dict has keywords, and positions under 0, 1 and so on, as that of `get_inputs` does."""
    if not isinstance(given, Mapping):
        return (tuple(given) if isinstance(given, tuple | list) else (given,)), {}
    kwargs = {key: value for key, value in given.items() if isinstance(key, str)}
    places = range(len(given) - len(kwargs))
    if any(place not in given for place in places):
        raise UsageError("the keys of the arguments must be names, or the places 0, 1 and so on")
    return tuple(given[place] for place in places), kwargs


def _import_file(path: Path) -> tuple[ModuleType, Path]:
    """Under the name by which the user's program would import it. Also gives the root folder."""
    root, parts = path.parent, [path.stem.replace(".", "-")]
    while (root / "__init__.py").exists() and root != root.parent:
        root, parts = root.parent, [root.name, *parts]
    sys.path.insert(0, str(root))
    sys.path.append(str(Path.cwd()))
    sys.argv = [str(path)]
    name = ".".join(parts).removesuffix(".__init__")
    if len(parts) > 1:
        return importlib.import_module(name), root
    if name in sys.modules:
        raise UsageError(f"{path.name} has the name of a module that PyTorch needs, so rename it")
    loader = importlib.machinery.SourceFileLoader(name, str(path))
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module, root
