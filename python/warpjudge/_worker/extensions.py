"""Both ends of `load_inline`: a contestant's asks for a build, and a builder runs PyTorch's."""

import importlib.machinery
import importlib.util
import inspect
import os
import subprocess
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch.utils import cpp_extension

from warpjudge._worker import observe

_TEXT_LISTS = ("cpp_sources", "cuda_sources", "extra_cflags", "extra_cuda_cflags", "extra_ldflags")


def redirect_load_inline(request_build: Callable[[dict[str, object]], dict[str, Any]]) -> None:
    """From now on the supervisor builds, or finds in its cache, what `load_inline` is given."""
    signature = inspect.signature(cpp_extension.load_inline)
    loaded: dict[str, list[dict[str, object]]] = {}

    def load_inline(*args: object, **kwargs: object) -> object:
        arguments = signature.bind(*args, **kwargs)
        arguments.apply_defaults()
        extension = _extension(arguments.arguments)
        name = _versioned_name(extension, loaded.setdefault(str(extension["name"]), []))
        architectures = os.environ.get("TORCH_CUDA_ARCH_LIST", "")
        built = request_build(
            {"extension": extension | {"name": name}, "architectures": architectures}
        )
        if built["path"] is None:
            raise RuntimeError(f"Error building extension '{name}': {built['errors']}")
        return _load(name, built["path"], arguments.arguments["is_python_module"])

    cpp_extension.load_inline = load_inline


def build(extension: dict[str, Any], folder: str) -> dict[str, object]:
    """Builds with PyTorch's own commands, without loading the result."""
    vars(cpp_extension).update(_import_module_from_library=lambda *_: None)
    if extension["functions"] is not None:
        extension["functions"] = dict(extension["functions"])
    try:
        cpp_extension.load_inline(**extension, build_directory=folder)  # type: ignore[no-untyped-call]
    except (RuntimeError, ValueError) as error:
        return {"succeeded": False, "log": str(error), "headers": []}
    listing = subprocess.check_output(["ninja", "-t", "deps"], cwd=folder, text=True)
    headers = {line.strip() for line in listing.splitlines() if line.startswith(" ")}
    return {"succeeded": True, "log": "", "headers": sorted(headers)}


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
    return [texts] if isinstance(texts, str) else [str(text) for text in texts or ()]


def _versioned_name(extension: dict[str, object], namesakes: list[dict[str, object]]) -> str:
    """A process cannot load two different modules of one name, so PyTorch numbers them too."""
    if extension not in namesakes:
        namesakes.append(extension)
    version = namesakes.index(extension)
    return f"{extension['name']}_v{version}" if version else str(extension["name"])


def _load(name: str, path: str, is_python_module: bool) -> object:
    if not is_python_module:
        torch.ops.load_library(path)  # type: ignore[no-untyped-call]
        return path
    observe.count_as_own(name)
    loader = importlib.machinery.ExtensionFileLoader(name, path)
    spec = importlib.machinery.ModuleSpec(name, loader, origin=path)
    spec.has_location = True
    module = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module
