"""`warpjudge check`, for Python programs."""

import json
import os
import subprocess
from typing import Any

from warpjudge import _program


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


def check(
    problem: str | os.PathLike[str],
    candidate: str | os.PathLike[str],
    *,
    device: str | None = None,
    precision: str | None = None,
    seed: int | None = None,
    timeout: float | None = None,
    build_timeout: float | None = None,
    allow_pytorch: bool = False,
) -> Verdict:
    """Judges a candidate file against a problem file, in processes of their own.

    The options and their defaults are those of the command; timeouts are in seconds. Every
    outcome, a missing file included, is a verdict with its `status` rather than an exception.
    """
    options = {
        "device": device,
        "precision": precision,
        "seed": seed,
        "timeout": timeout,
        "build-timeout": build_timeout,
    }
    command = [_program.PATH, "check", "--json"]
    command += [f"--{name}={value}" for name, value in options.items() if value is not None]
    command += ["--allow-pytorch"] if allow_pytorch else []
    command += ["--", os.fspath(problem), os.fspath(candidate)]
    done = subprocess.run(command, env=_program.environment(), stdout=subprocess.PIPE, check=False)
    if not done.stdout:
        raise RuntimeError(f"warpjudge ended without a verdict, with status {done.returncode}")
    return Verdict(json.loads(done.stdout))
