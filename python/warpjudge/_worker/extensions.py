"""Both ends of `load_inline`: a contestant's asks for a build, and a builder runs PyTorch's."""

import importlib.machinery
import importlib.util
import inspect
import os
import subprocess
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import torch
from torch.utils import cpp_extension

from warpjudge._worker import failures, observe

_LINKED_FILES = "link.d"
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


def build(extension: dict[str, Any], folder: str) -> dict[str, object]:
    """Builds with PyTorch's own commands, without loading the result."""
    vars(cpp_extension).update(_import_module_from_library=lambda *_: None)
    if extension["functions"] is not None:
        extension["functions"] = dict(extension["functions"])
    extension["extra_ldflags"].append(f"-Wl,--dependency-file={_LINKED_FILES}")
    try:
        cpp_extension.load_inline(**extension, build_directory=folder)  # type: ignore[no-untyped-call]
    except (RuntimeError, ValueError) as error:
        return {"succeeded": False, "log": str(error), "dependencies": []}
    return {"succeeded": True, "log": "", "dependencies": _dependencies(folder)}


def _dependencies(folder: str) -> list[str]:
    compiled = subprocess.check_output(["ninja", "-t", "deps"], cwd=folder, text=True)
    linked = Path(folder, _LINKED_FILES).read_text()
    names = {line.strip() for line in compiled.splitlines() if line.startswith(" ")}
    names |= {line[:-1] for line in linked.splitlines() if line.endswith(":")}
    return sorted(
        os.path.normpath(Path(folder, name)) if name[0] != "/" else name for name in names
    )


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
    observe.count_as_own(name)
    loader = importlib.machinery.ExtensionFileLoader(name, path)
    spec = importlib.machinery.ModuleSpec(name, loader, origin=path)
    spec.has_location = True
    module = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module
