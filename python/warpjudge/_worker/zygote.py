"""The process that every worker is forked from. Nothing here may touch CUDA before the fork."""

import faulthandler
import gc
import importlib
import importlib.metadata
import os
import platform
import resource
import shutil
import signal
import site
import sys
import sysconfig
import tempfile
from pathlib import Path

import torch

from warpjudge import _installed
from warpjudge._worker import _core
from warpjudge.shims import problem_globals

_PREFIX_PARTS = ("bin", "include", "lib", "lib64", "libexec", "share", "pyvenv.cfg")


def main() -> None:
    _import_extension_builder()
    for shared in (
        "extensions",
        "clocks",
        "cpu_trace",
        "dependence",
        "early_build",
        "guards",
        "limits",
        "memory",
        "own_code",
        "noise",
        "program",
        "reads",
        "stock_build",
        "traces",
    ):
        importlib.import_module(f"warpjudge._worker.{shared}")
    importlib.import_module("numpy.random")
    problem_globals()
    gc.freeze()  # or each worker's first collection would copy every page that holds an object
    gc.enable()
    _core.serve()


def describe_software(languages: list[str]) -> dict[str, object]:
    return {
        "python": platform.python_version(),
        "torch": str(torch.__version__),
        "torch_folder": str(Path(torch.__file__).parent),
        "torch_cuda": torch.version.cuda,
        "triton": _installed_version("triton"),
        "has_python_headers": Path(sysconfig.get_path("include"), "Python.h").exists(),
        "has_ninja": shutil.which("ninja") is not None,
        "missing_languages": _installed.missing_among(languages),
    }


def python_folders(languages: list[str]) -> dict[str, list[str]]:
    prefixes = [sys.prefix, sys.exec_prefix, sys.base_prefix, sys.base_exec_prefix]
    import_path = [os.path.abspath(entry) for entry in sys.path]
    # These may be installed as editable, and so lie anywhere.
    packages = [_installed.folders_of(name) or [] for name in ("torch", "warpjudge", *languages)]
    return {
        # A checkout may be its own virtual environment, and /usr holds more than software.
        "installed": [
            *(f"{prefix}/{part}" for prefix in prefixes for part in _PREFIX_PARTS),
            *site.getsitepackages(),
            site.getusersitepackages(),
            *(folder for package in packages for folder in package),
            *(path for folder in import_path for path in _installed.software_in(folder)),
        ],
        "import_path": import_path,
    }


def become_worker(variables: dict[str, str], on_gpu: bool, has_shared_memory: bool) -> None:
    os.environ.update(variables)
    tempfile.tempdir = None  # it may remember the zygote's
    if not has_shared_memory:  # which the locks of a pool of processes need
        os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # Both print the Python stack, in which the supervisor finds the line that crashed or hung.
    faulthandler.enable(all_threads=False)
    faulthandler.register(signal.SIGUSR1, all_threads=False, chain=True)
    torch.set_grad_enabled(False)
    if on_gpu:
        torch.cuda.synchronize()  # makes the context, or says why it cannot


def _import_extension_builder() -> None:
    """Its import asks whether there is a GPU, only to log a warning, and asking starts CUDA."""
    is_available = torch.cuda.is_available
    vars(torch.cuda).update(is_available=lambda: True)
    try:
        importlib.import_module("torch.utils.cpp_extension")
    finally:
        vars(torch.cuda).update(is_available=is_available)


def _installed_version(distribution: str) -> str | None:
    try:
        return importlib.metadata.version(distribution)
    except importlib.metadata.PackageNotFoundError:
        return None
