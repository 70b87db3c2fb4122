"""A contestant's `load_inline` and `load`, which ask the supervisor for the build."""

import functools
import hashlib
import importlib.machinery
import importlib.util
import inspect
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import torch
from torch.utils import cpp_extension

from warpjudge._worker import failures, own_code

_TEXT_LISTS = ("cpp_sources", "cuda_sources", "extra_cflags", "extra_cuda_cflags", "extra_ldflags")
_SWITCHES = ("with_pytorch_error_handling", "no_implicit_headers", "is_standalone")


def redirect_load_inline(request_build: Callable[[dict[str, object]], dict[str, Any]]) -> None:
    """From now on the supervisor builds, or finds in its cache, what it or `load` is given."""
    # For each name: every extension that was asked for under it, and what loading it gave.
    namesakes: dict[str, dict[str, object]] = {}

    def build(signature: inspect.Signature, /, *args: object, **kwargs: object) -> object:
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
            loaded[key] = _load(name, built["path"], arguments.arguments)
        return loaded[key]

    for function in ("load_inline", "load"):
        signature = inspect.signature(getattr(cpp_extension, function))
        setattr(cpp_extension, function, functools.partial(build, signature))


def _extension(arguments: dict[str, Any]) -> dict[str, object]:
    """The arguments that decide what is built, each in one form."""
    if arguments.get("is_standalone") and arguments["is_python_module"]:
        raise ValueError("is_standalone=True needs is_python_module=False")
    functions = arguments.get("functions")
    if functions is not None and not isinstance(functions, dict):
        functions = {name: name for name in _as_list(functions)}
    files = _absolute(arguments.get("sources"))
    with_cuda = arguments["with_cuda"]
    if with_cuda is None:
        with_cuda = arguments.get("cuda_sources") or any(f.endswith((".cu", ".cuh")) for f in files)
    return {
        "name": arguments["name"],
        # Reading them here holds them to what this worker may read, also when the build is cached.
        "sources": [(file, _hash_of(file)) for file in files] if "sources" in arguments else None,
        **{key: _as_list(arguments.get(key)) for key in _TEXT_LISTS},
        "functions": None if functions is None else list(functions.items()),
        "extra_include_paths": _absolute(arguments["extra_include_paths"]),
        "with_cuda": bool(with_cuda),
        **{key: bool(arguments.get(key)) for key in _SWITCHES},
    }


def _absolute(paths: str | Iterable[object] | None) -> list[str]:
    return [os.path.abspath(path) for path in _as_list(paths)]


def _hash_of(file: str) -> str:
    return hashlib.sha256(Path(file).read_bytes()).hexdigest()


def _as_list(texts: str | Iterable[object] | None) -> list[str]:
    if not texts:
        return []
    return [texts] if isinstance(texts, str) else [str(text) for text in texts]


def _load(name: str, path: str, arguments: dict[str, Any]) -> object:
    if arguments.get("is_standalone"):
        return path
    if not arguments["is_python_module"]:
        torch.ops.load_library(path)  # type: ignore[no-untyped-call]
        return path
    own_code.count_as_own(name)
    loader = importlib.machinery.ExtensionFileLoader(name, path)
    spec = importlib.machinery.ModuleSpec(name, loader, origin=path)
    spec.has_location = True
    module = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module
