"""Imports or builds a solution of SOL-ExecBench or FlashInfer-Bench, and gives its function."""

import ctypes
import importlib
import os
import shlex
import sys
import tempfile
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.utils import cpp_extension

from warpjudge._worker import failures

_PACKAGE = "warpjudge_solution"
_EXTENSION = "solution"
_COMPILED = (".cu", ".cpp", ".cc", ".cxx", ".c")
# PyTorch defines these for its own extensions, and tvm-ffi's build does not.
_HALF_SWITCHES = ("HALF_OPERATORS", "HALF_CONVERSIONS", "HALF2_OPERATORS", "BFLOAT16_CONVERSIONS")


def load(bundle: dict[str, Any]) -> Callable[..., object]:
    details, folder = bundle["details"], unpack(bundle)
    paths = [Path(file["path"]) for file in bundle["files"]]
    if details["binding"] == "python":
        module = _imported(folder, paths[0])
    else:
        # SOL-ExecBench compiles only the top level. Files further down can be included.
        compiled = [p for p in paths if p.suffix in _COMPILED]
        compiled = [p for p in compiled if len(p.parts) == 1 or not details["is_sols"]]
        build = _with_torch if details["binding"] == "torch" else _with_tvm_ffi
        module = build([str(folder / path) for path in compiled], folder, details)
    function: Callable[..., object] | None = getattr(module, details["function"], None)
    if not callable(function):
        raise failures.MissingName(f"{details['function']} in {paths[0]}")
    if details["binding"] == "tvm-ffi" and not torch.cuda.is_available():
        return _through_ctypes(function)
    return function


def _through_ctypes(function: Callable[..., object]) -> Callable[..., object]:
    """On the CPU, own code is known by its calls, and Python's profiler misses those of tvm-ffi."""
    prototype = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object, ctypes.py_object)
    call = prototype(("PyObject_CallObject", ctypes.pythonapi))
    return lambda *arguments: call(function, arguments)


def unpack(bundle: dict[str, Any]) -> Path:
    """The folder with its files. The judge has written them, unless this is a later replay."""
    folder = Path(bundle["details"]["folder"])
    if not folder.is_dir():
        folder = Path(tempfile.mkdtemp())
        for file in bundle["files"]:
            (folder / file["path"]).parent.mkdir(parents=True, exist_ok=True)
            (folder / file["path"]).write_text(file["text"], encoding="utf-8")
    failures.report_lines_of_files({str(folder / f["path"]): f["text"] for f in bundle["files"]})
    return folder


def _imported(folder: Path, main: Path) -> object:
    """Its files may import each other relatively, or by their own names."""
    sys.path.insert(0, str(folder))
    package = sys.modules[_PACKAGE] = types.ModuleType(_PACKAGE)
    package.__path__ = [str(folder)]
    return importlib.import_module(".".join((_PACKAGE, *main.with_suffix("").parts)))


def _with_torch(sources: list[str], folder: Path, details: dict[str, Any]) -> object:
    has_cuda = _has_cuda(sources, details)
    cutlass = os.environ.get("CUTLASS_PATH")
    headers = [f"{cutlass}/include", f"{cutlass}/tools/util/include"] if cutlass else []
    linker_flags = _linker_flags(details["ld_flags"], has_cuda)
    # pip installs PyTorch's cuDNN beside it, and under its versioned name alone.
    cudnn = sorted(Path(torch.__file__).parents[1].glob("nvidia/cudnn/lib/libcudnn.so.*"))
    if cudnn and "-lcudnn" in linker_flags:
        headers.append(str(cudnn[0].parents[1] / "include"))
        linker_flags[linker_flags.index("-lcudnn")] = shlex.quote(str(cudnn[0]))
    return cpp_extension.load(
        _EXTENSION,
        sources,
        extra_cflags=details["cflags"],
        extra_cuda_cflags=details["cuda_cflags"],
        extra_ldflags=linker_flags,
        extra_include_paths=[str(folder), *headers],
        with_cuda=has_cuda,
    )


def _with_tvm_ffi(sources: list[str], folder: Path, details: dict[str, Any]) -> object:
    tvm_ffi = importlib.import_module("tvm_ffi")
    places, flags = tvm_ffi.libinfo, ["-O2", "-std=c++20"]
    # As a system's, its headers do not count among those that the fast build has to split.
    for headers in (places.find_include_path(), places.find_dlpack_include_path()):
        flags += ["-isystem", shlex.quote(headers)]
    has_cuda = _has_cuda(sources, details)
    library = cpp_extension.load(
        _EXTENSION,
        sources,
        extra_cflags=flags,
        extra_cuda_cflags=[*flags, *(f"-U__CUDA_NO_{name}__" for name in _HALF_SWITCHES)],
        extra_ldflags=[
            f"-L{os.path.dirname(places.find_libtvm_ffi())}",
            "-ltvm_ffi",
            *_linker_flags(["-lcuda", "-lcublas"] if has_cuda else [], has_cuda),
        ],
        extra_include_paths=[str(folder)],
        with_cuda=has_cuda,
        is_python_module=False,
    )
    return tvm_ffi.load_module(library)


def _has_cuda(sources: list[str], details: dict[str, Any]) -> bool:
    is_named = details["names_cuda"] and torch.cuda.is_available()
    return bool(is_named) or any(source.endswith(".cu") for source in sources)


def _linker_flags(flags: list[str], has_cuda: bool) -> list[str]:
    """A machine without a driver has only the toolkit's stub of it, which cannot be loaded."""
    if not has_cuda:
        return [flag for flag in flags if flag != "-lcuda"]
    return [f"-L{cpp_extension.CUDA_HOME}/lib64/stubs", "-Wl,--as-needed", *flags]
