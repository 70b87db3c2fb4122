"""The judge's verdict on two callables, as an assertion for pytest."""

from __future__ import annotations

import atexit
import os
import pickle
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any
from unittest import mock

import torch
from torch.utils._pytree import tree_leaves

from warpjudge import _pickling
from warpjudge._check import CheckOptions, Verdict
from warpjudge._judge import Judge

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["assert_kernel", "with_options"]

# These are about files, which a test does not have.
_UNFIT_OPTIONS = {"workloads", "stress", "save_failure"}

# The folder is new each time, so the judge cannot take this for a problem that it has audited.
_PROBLEM = """\
from warpjudge._callables import Called, arguments

def Model():
    return Called({folder!r} + "/reference.pt")

def get_init_inputs():
    return []

def get_inputs():
    return arguments({folder!r} + "/arguments.pt", {structured})
"""

_CANDIDATE = """\
def ModelNew():
    return Called({folder!r} + "/candidate.pt")
"""


def assert_kernel(
    reference: Callable[..., object],
    candidate: Callable[..., object],
    *args: object,
    min_speedup: float | None = None,
    **kwargs: object,
) -> Verdict:
    """Asserts that the judge accepts `candidate(*args, **kwargs)`, and returns its verdict.

    Both callables and the arguments are copied into the judge's processes, so yours stay as they
    are. A fault that is not the candidate's raises something else than AssertionError.
    """
    __tracebackhide__ = True
    return with_options()(reference, candidate, *args, min_speedup=min_speedup, **kwargs)


def with_options(
    *, structured: bool = False, **options: Unpack[CheckOptions]
) -> Callable[..., Verdict]:
    """An `assert_kernel` with these options of `warpjudge.check`, such as `backward=True`.

    With `structured`, a kernel may rely on how its arguments were built, as on rows that sum to 1.
    """
    if unknown := options.keys() - (CheckOptions.__optional_keys__ - _UNFIT_OPTIONS):
        raise TypeError(f"with_options() got an unexpected keyword argument {min(unknown)!r}")

    def assert_kernel(
        reference: Callable[..., object],
        candidate: Callable[..., object],
        *args: object,
        min_speedup: float | None = None,
        **kwargs: object,
    ) -> Verdict:
        __tracebackhide__ = True
        chosen = options.copy()
        chosen.setdefault("device", _device_of(reference, (args, kwargs)))
        if min_speedup is not None:
            chosen["min_speedup"] = min_speedup
        with tempfile.TemporaryDirectory(prefix="warpjudge-") as folder:
            given = dict([*enumerate(args), *kwargs.items()])
            files = _write_files(Path(folder), reference, candidate, given, structured)
            verdict = _shared_judge().check(*files, **chosen)
        if verdict.accepted:
            return verdict
        faults = {"bad_input": ValueError, "bad_problem": ValueError, "judge_error": RuntimeError}
        raise faults.get(verdict.status, AssertionError)(_text_of(verdict, reference, candidate))

    return assert_kernel


def _device_of(reference: object, arguments: object) -> str:
    parameters = list(reference.parameters()) if isinstance(reference, torch.nn.Module) else []
    tensors = [t for t in (*tree_leaves(arguments), *parameters) if isinstance(t, torch.Tensor)]
    return next((str(t.device) for t in tensors if t.is_cuda), "cpu" if tensors else "auto")


def _write_files(
    folder: Path, reference: Any, candidate: Any, given: dict[Any, object], structured: bool
) -> tuple[Path, Path]:
    # What the judge cannot pass on, such as a dtype or a function, travels with the callables.
    plain = (torch.Tensor, bool, int, float, str, type(None))
    constants = {
        key: value
        for key, value in given.items()
        if not all(isinstance(leaf, plain) for leaf in tree_leaves(value))
    }
    _save("arguments", given | dict.fromkeys(constants), folder)
    module = _module_of(reference)
    for role, function in (("reference", reference), ("candidate", candidate)):
        if not callable(function):
            raise TypeError(f"the {role} must be callable, and is a {type(function).__name__}")
        own = _module_of(function)
        _save(role, (function, module if own is None else own, constants), folder)
    fields = {"folder": str(folder), "structured": structured}
    (folder / "problem.py").write_text(_PROBLEM.format_map(fields), "utf-8")
    (folder / "candidate.py").write_text(_CANDIDATE.format_map(fields), "utf-8")
    return folder / "problem.py", folder / "candidate.py"


def _module_of(function: object) -> torch.nn.Module | None:
    owner = getattr(function, "__self__", function)
    return owner if isinstance(owner, torch.nn.Module) else None


def _save(role: str, value: object, folder: Path) -> None:
    try:
        _pickling.save(value, folder / f"{role}.pt")
    except (pickle.PicklingError, TypeError, ValueError, AttributeError, RuntimeError) as error:
        raise TypeError(
            f"the {role} cannot be copied into the judge's process: {error}. Make that object "
            "within the function, or move the function to a module that can be imported."
        ) from error


def _text_of(verdict: Verdict, reference: object, candidate: object) -> str:
    theirs, ours = (getattr(f, "__name__", type(f).__name__) for f in (reference, candidate))
    lines = [f"{ours} against {theirs}: {verdict.status} (seed {verdict.seed})"]
    for finding in verdict.findings:
        if finding["severity"] != "note":
            lines.append(f"  {finding['code']}: {finding['message']}")
            lines += [f"    {finding['fix']}"] if finding["fix"] else []
    return "\n".join(lines)


_lock = threading.Lock()
_judges: dict[int, tuple[Judge, set[str]]] = {}  # by process, since a fork's child needs its own


def _shared_judge() -> Judge:
    """Its workers import what the caller can, so it starts anew if the import path has grown."""
    prefixes = (os.path.join(sys.prefix, "lib"), os.path.join(sys.base_prefix, "lib"))
    folders = [f for f in map(os.path.abspath, sys.path) if not f.startswith(prefixes)]
    with _lock:
        judge, known = _judges.get(os.getpid(), (None, set()))
        if judge is None or not known.issuperset(folders):
            if judge is not None:
                judge.close()
            with mock.patch.dict(os.environ, PYTHONPATH=os.pathsep.join(folders)):
                judge = Judge(jobs=1)
            _judges[os.getpid()] = judge, set(folders)
        return judge


@atexit.register
def _close_judge() -> None:
    if held := _judges.pop(os.getpid(), None):
        held[0].close(wait=False)
