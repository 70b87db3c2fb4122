"""The judge's verdict on two callables, as an assertion for pytest."""

from __future__ import annotations

import atexit
import contextlib
import os
import pickle
import re
import sys
import tempfile
import threading
import warnings
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any
from unittest import mock

import torch
from torch.utils._pytree import tree_leaves

from warpjudge import _pickling
from warpjudge._check import _SWITCHES, CheckOptions, Verdict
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
    return Called({folder!r} + "/reference.pt", {is_tagged})

def get_init_inputs():
    return []

def get_inputs():
    return arguments({folder!r} + "/arguments.pt", {structured}, {is_tagged})
"""

_CANDIDATE = """\
def ModelNew():
    return Called({folder!r} + "/candidate.pt", {is_tagged})
"""

_OWN_PARAMETERS = "\n  It is right only with the reference's parameters, and wrong with its own."

_ONE_OUTPUT = (
    "No argument that the judge may vary changes the reference's output, so the kernel was held to "
    "one output only. Parametrise the test for more."
)


def assert_kernel(
    reference: Callable[..., object],
    candidate: Callable[..., object],
    /,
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
    *, structured: bool | Collection[int | str] = False, **options: Unpack[CheckOptions]
) -> Callable[..., Verdict]:
    """An `assert_kernel` with these options of `warpjudge.check`, such as `backward=True`.

    With `structured`, a kernel may rely on how its arguments were built, as on rows that sum to 1.
    It lists their places and keywords, or is True for all.
    """
    if unknown := options.keys() - (CheckOptions.__optional_keys__ - _UNFIT_OPTIONS):
        raise TypeError(f"with_options() got an unexpected keyword argument {min(unknown)!r}")

    def assert_kernel(
        reference: Callable[..., object],
        candidate: Callable[..., object],
        /,
        *args: object,
        min_speedup: float | None = None,
        **kwargs: object,
    ) -> Verdict:
        __tracebackhide__ = True
        chosen = options.copy()
        chosen.setdefault("device", _device_of(reference, (args, kwargs)))
        if min_speedup is not None:
            chosen["min_speedup"] = min_speedup
        given: dict[Any, object] = dict([*enumerate(args), *kwargs.items()])
        built = _built_arguments(structured, given)
        for is_tagged in (False, True):
            with tempfile.TemporaryDirectory(prefix="warpjudge-") as name:
                folder = Path(name)
                _save_call(folder, reference, candidate, given, chosen.get("backward", False))
                verdict = _shared_judge().check(*_write_files(folder, built, is_tagged), **chosen)
            if not _has(verdict, "constant_reference"):
                break
        if verdict.accepted and _has(verdict, "parameters_copied"):
            raise AssertionError(_text_of(verdict, reference, candidate, "wrong") + _OWN_PARAMETERS)
        if verdict.accepted:
            if is_tagged:
                warnings.warn(_ONE_OUTPUT, stacklevel=2)
            return verdict
        faults = {"bad_input": ValueError, "bad_problem": ValueError, "judge_error": RuntimeError}
        text = _text_of(verdict, reference, candidate, verdict.status)
        raise faults.get(verdict.status, AssertionError)(text)

    return assert_kernel


def _built_arguments(
    structured: bool | Collection[int | str], given: dict[Any, object]
) -> list[int | str]:
    if isinstance(structured, bool):
        return list(given) if structured else []
    built: list[int | str] = [structured] if isinstance(structured, str) else list(structured)
    if unknown := [key for key in built if key not in given]:
        raise ValueError(f"structured lists {unknown[0]!r}, and the arguments are {list(given)}")
    return built


def _has(verdict: Verdict, code: str) -> bool:
    return any(finding["code"] == code for finding in verdict.findings)


def _device_of(reference: object, arguments: object) -> str:
    parameters = list(reference.parameters()) if isinstance(reference, torch.nn.Module) else []
    tensors = [t for t in (*tree_leaves(arguments), *parameters) if isinstance(t, torch.Tensor)]
    return next((str(t.device) for t in tensors if t.is_cuda), "cpu" if tensors else "auto")


def _save_call(
    folder: Path, reference: Any, candidate: Any, given: dict[Any, object], has_gradients: bool
) -> None:
    # What the judge cannot pass on, such as a dtype or a function, travels with the callables.
    plain = (torch.Tensor, bool, int, float, str, type(None))
    constants = {
        key: value
        for key, value in given.items()
        if not all(isinstance(leaf, plain) for leaf in tree_leaves(value))
    }
    with _copying("arguments"):
        _pickling.save(given | dict.fromkeys(constants), folder / "arguments.pt")
    module: torch.nn.Module | None = None
    for role, function in (("reference", reference), ("candidate", candidate)):
        if not callable(function):
            raise TypeError(f"the {role} must be callable, and is a {type(function).__name__}")
        with _copying(role):
            if (own := _module_of(function)) is not None:
                module = own
            elif has_gradients:
                module = _holder_of(_pickling.learned_tensors_in(function, folder), module)
            _pickling.save((function, module, constants), folder / f"{role}.pt")


def _write_files(folder: Path, structured: list[int | str], is_tagged: bool) -> tuple[Path, Path]:
    fields = {"folder": str(folder), "structured": structured, "is_tagged": is_tagged}
    (folder / "problem.py").write_text(_PROBLEM.format_map(fields), "utf-8")
    (folder / "candidate.py").write_text(_CANDIDATE.format_map(fields), "utf-8")
    return folder / "problem.py", folder / "candidate.py"


def _module_of(function: object) -> torch.nn.Module | None:
    owner = getattr(function, "__self__", function)
    return owner if isinstance(owner, torch.nn.Module) else None


def _holder_of(tensors: list[Any], theirs: torch.nn.Module | None) -> torch.nn.Module | None:
    """Makes parameters of what a function closes over, since only those get their gradients judged.

    A candidate that has only the reference's tensors gets the reference's module.
    """
    names = {} if theirs is None else {id(p): name for name, p in theirs.named_parameters()}
    if all(id(tensor) in names for tensor in tensors):
        return theirs
    holder, prefix = torch.nn.Module(), "closed_over" if theirs is None else "own"
    for at, tensor in enumerate(tensors):
        name = names.get(id(tensor), f"{prefix}_{at}")
        holder._parameters[name.replace(".", "_")] = tensor
    return holder


@contextlib.contextmanager
def _copying(role: str) -> Iterator[None]:
    try:
        yield
    except (pickle.PicklingError, TypeError, ValueError, AttributeError, RuntimeError) as error:
        raise TypeError(
            f"the {role} cannot be copied into the judge's process: {error}. Make that object "
            "within the function, or move the function to a module that can be imported."
        ) from error


def _text_of(verdict: Verdict, reference: object, candidate: object, status: str) -> str:
    theirs, ours = (getattr(f, "__name__", type(f).__name__) for f in (reference, candidate))
    lines = [f"{ours} against {theirs}: {status} (seed {verdict.seed})"]
    for finding in verdict.findings:
        if finding["severity"] != "note":
            lines.append(f"  {finding['code']}: {finding['message']}")
            lines += (
                [f"    {re.sub('--[a-z-]+', _as_keyword, finding['fix'])}"]
                if finding["fix"]
                else []
            )
    return "\n".join(lines)


def _as_keyword(flag: re.Match[str]) -> str:
    """The judge's advice names the options of its command line."""
    name = flag[0][2:].replace("-", "_")
    if name not in CheckOptions.__optional_keys__ - _UNFIT_OPTIONS:
        return flag[0]
    return f"with_options({name}={'True' if name in _SWITCHES else '...'})"


_lock = threading.Lock()
_judges: dict[int, tuple[Judge, set[str]]] = {}  # by process, since a fork's child needs its own


def _shared_judge() -> Judge:
    """Its workers import what the caller can, so it starts anew if the import path has grown."""
    # All of it, since PYTHONPATH comes first, and a part would shadow what the caller imports.
    folders = list(dict.fromkeys(map(os.path.abspath, sys.path)))
    own = {folder for folder in folders if "-packages/" not in folder}  # a library adds its own
    with _lock:
        judge, known = _judges.get(os.getpid(), (None, set()))
        if judge is None or not known.issuperset(own):
            if judge is not None:
                judge.close()
            with mock.patch.dict(os.environ, PYTHONPATH=os.pathsep.join(folders)):
                judge = Judge(jobs=1)
            _judges[os.getpid()] = judge, own
        return judge


@atexit.register
def _close_judge() -> None:
    if held := _judges.pop(os.getpid(), None):
        held[0].close(wait=False)
