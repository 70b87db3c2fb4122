"""`warpjudge check`, for Python programs."""

import json
import os
import subprocess
from collections.abc import Mapping
from typing import Any

from warpjudge import _program

File = str | os.PathLike[str]

_SWITCHES = (
    "allow_pytorch",
    "disassemble",
    "stock_build",
    "stress",
    "no_timing",
    "require_device_time",
)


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


def flags(options: Mapping[str, object]) -> list[str]:
    """Keyword arguments as the command's options."""
    words = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if name in _SWITCHES:
            words += [flag] if value else []
        elif value is not None:
            words.append(f"{flag}={value}")
    return words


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
        "save_failure": save_failure and os.fspath(save_failure),
        "no_timing": no_timing,
        "require_device_time": require_device_time,
    }
    command = [_program.PATH, "check", "--json", *flags(options)]
    command += ["--", os.fspath(problem), os.fspath(candidate)]
    done = subprocess.run(command, env=_program.environment(), stdout=subprocess.PIPE, check=False)
    if not done.stdout:
        raise RuntimeError(f"warpjudge ended without a verdict, with status {done.returncode}")
    return Verdict(json.loads(done.stdout))
