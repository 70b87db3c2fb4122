"""`warpjudge check` and `warpjudge profile`, for Python programs."""

from __future__ import annotations

import json
import os
import subprocess
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict

from warpjudge import _program

if TYPE_CHECKING:
    from typing_extensions import Unpack

File = str | os.PathLike[str]
Listed = File | Sequence[File | int]  # as on the command line, or as a list

_SWITCHES = (
    "allow_pytorch",
    "backward",
    "disassemble",
    "stock_build",
    "stress",
    "no_timing",
    "require_device_time",
)


class _VerdictOptions(TypedDict, total=False):
    device: str | None
    precision: str | None
    seed: int | None
    timeout: float | None
    build_timeout: float | None
    timing_budget: float | None
    allow_pytorch: bool
    stock_build: bool
    policy: str | None
    trials: int | None
    tolerance: float | None
    backward: bool
    workloads: Listed | None


class RequestOptions(_VerdictOptions, total=False):
    """The keywords of `warpjudge.Client.check`."""

    stress: bool
    no_timing: bool
    require_device_time: bool


class CheckOptions(RequestOptions, total=False):
    """The keywords of `warpjudge.check`."""

    save_failure: File | None
    trace: File | None
    baseline: Listed | None
    min_speedup: float | None


class ProfileOptions(_VerdictOptions, total=False):
    """The keywords of `warpjudge.profile`."""

    against: File | None
    disassemble: bool


class Verdict(dict[str, Any]):
    """The object that `warpjudge check --json` prints. Its keys are attributes too."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"a verdict has no {name!r}") from None

    @property
    def accepted(self) -> bool:
        return bool(self["status"] == "accepted")


def timer_of(timing: Mapping[str, Any]) -> str:
    """Which time gives the speedup: "device" or "call". Schema 1 names none, and means "call"."""
    return str(timing.get("timer", "call"))


def flags(options: Mapping[str, object]) -> list[str]:
    """Keyword arguments as the command's options."""
    words = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if name in _SWITCHES:
            words += [flag] if value else []
        elif value is not None:
            words.append(f"{flag}={_word(value)}")
    return words


def _word(value: object) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(_word, value))
    return os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)


def check(
    problem: File,
    candidate: File,
    *,
    device: str | None = None,
    precision: str | None = None,
    seed: int | None = None,
    timeout: float | None = None,
    build_timeout: float | None = None,
    timing_budget: float | None = None,
    allow_pytorch: bool = False,
    stock_build: bool = False,
    policy: str | None = None,
    trials: int | None = None,
    tolerance: float | None = None,
    stress: bool = False,
    save_failure: File | None = None,
    no_timing: bool = False,
    require_device_time: bool = False,
    backward: bool = False,
    workloads: Listed | None = None,
    baseline: Listed | None = None,
    min_speedup: float | None = None,
    trace: File | None = None,
) -> Verdict:
    """Judges a candidate file against a problem file, in processes of their own.

    The options and their defaults are those of the command; times are in seconds. Every
    outcome, a missing file included, is a verdict with its `status` rather than an exception.
    """
    options = {
        "device": device,
        "precision": precision,
        "seed": seed,
        "timeout": timeout,
        "build_timeout": build_timeout,
        "timing_budget": timing_budget,
        "allow_pytorch": allow_pytorch,
        "stock_build": stock_build,
        "policy": policy,
        "trials": trials,
        "tolerance": tolerance,
        "stress": stress,
        "save_failure": save_failure,
        "no_timing": no_timing,
        "require_device_time": require_device_time,
        "backward": backward,
        "workloads": workloads,
        "baseline": baseline,
        "min_speedup": min_speedup,
        "trace": trace,
    }
    return _run("check", options, problem, candidate)


def profile(problem: File, candidate: File, **options: Unpack[ProfileOptions]) -> Verdict:
    """Like `check`, and the verdict's `profile` says where the time goes and what to try.

    It is None if the candidate does not run. `profile["text"]` is all of it in 2,000 characters.
    """
    return _run("profile", require_profile_options(options), problem, candidate)


def require_profile_options(options: ProfileOptions) -> ProfileOptions:
    if unknown := options.keys() - ProfileOptions.__optional_keys__:
        raise TypeError(f"profile() got an unexpected keyword argument {min(unknown)!r}")
    return options


def _run(name: str, options: Mapping[str, object], problem: File, candidate: File) -> Verdict:
    command = [_program.PATH, name, "--json", *flags(options)]
    command += ["--", os.fspath(problem), os.fspath(candidate)]
    done = subprocess.run(command, env=_program.environment(), stdout=subprocess.PIPE, check=False)
    if not done.stdout:
        raise RuntimeError(f"warpjudge ended without a verdict, with status {done.returncode}")
    return Verdict(json.loads(done.stdout))
