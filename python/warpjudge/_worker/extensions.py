"""A contestant's `load_inline`, which asks the supervisor for the build."""

import importlib.machinery
import importlib.util
import inspect
import os
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch.utils import cpp_extension

from warpjudge._worker import failures, own_code

_TEXT_LISTS = ("cpp_sources", "cuda_sources", "extra_cflags", "extra_cuda_cflags", "extra_ldflags")


def redirect_load_inline(request_build: Callable[[dict[str, object]], dict[str, Any]]) -> None:
    """From now on the supervisor builds, or finds in its cache, what `load_inline` is given."""
    signature = inspect.signature(cpp_extension.load_inline)
    # For each name: every extension that was asked for under it, and what loading it gave.
    namesakes: dict[str, dict[str, object]] = {}

    def load_inline(*args: object, **kwargs: object) -> object:
        arguments = signature.bind(*args, **kwargs)
        arguments.apply_defaults()
        extension = _extension(arguments.arguments)
        name, key = str(extension["name"]), repr(extension)
        loaded = namesakes.setdefault(name, {})
        if key not in loaded:
            # A process cannot load two different modules of one name, so PyTorch numbers them too.
            extension["name"] = name = f"{name}_v{len(loaded)}" if loaded else name
            built = request_build({"extension": extension, "environment": dict(os.environ)})
            if built["path"] is None:
                raise failures.BuildError(f"Error building extension '{name}': {built['errors']}")
            loaded[key] = _load(name, built["path"], arguments.arguments["is_python_module"])
        return loaded[key]

    cpp_extension.load_inline = load_inline


def _extension(arguments: dict[str, Any]) -> dict[str, object]:
    """The arguments that decide what is built, each in one form."""
    functions = arguments["functions"]
    if functions is not None and not isinstance(functions, dict):
        functions = {name: name for name in _as_list(functions)}
    with_cuda = arguments["with_cuda"]
    return {
        "name": arguments["name"],
        **{key: _as_list(arguments[key]) for key in _TEXT_LISTS},
        "functions": None if functions is None else list(functions.items()),
        "extra_include_paths": [
            os.path.abspath(path) for path in _as_list(arguments["extra_include_paths"])
        ],
        "with_cuda": bool(arguments["cuda_sources"] if with_cuda is None else with_cuda),
        "with_pytorch_error_handling": bool(arguments["with_pytorch_error_handling"]),
        "no_implicit_headers": bool(arguments["no_implicit_headers"]),
    }


def _as_list(texts: str | Iterable[object] | None) -> list[str]:
    if not texts:
        return []
    return [texts] if isinstance(texts, str) else [str(text) for text in texts]


def _load(name: str, path: str, is_python_module: bool) -> object:
    if not is_python_module:
        torch.ops.load_library(path)  # type: ignore[no-untyped-call]
        return path
    own_code.count_as_own(name)
    loader = importlib.machinery.ExtensionFileLoader(name, path)
    spec = importlib.machinery.ModuleSpec(name, loader, origin=path)
    spec.has_location = True
    module = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module
