"""The prompt of `warpjudge dataset problems`, for one problem."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from pathlib import Path

from warpjudge import _program
from warpjudge._check import File, Listed, flags


def prompt(
    problem: File | None = None,
    *,
    problem_code: str | None = None,
    backend: str | None = None,
    hardware: str | None = None,
    device: str | None = None,
    precision: str | None = None,
    tolerance: float | None = None,
    policy: str | None = None,
    allow_pytorch: bool = False,
    stress: bool = False,
    backward: bool = False,
    workloads: Listed | None = None,
    baseline: Listed | None = None,
) -> list[dict[str, str]]:
    """The system's and the user's message, which ask for a kernel in one reply.

    The problem is a path of any format, or text as `Client` takes it. The other keywords are the
    command's options. Raises ValueError for what the command would refuse.
    """
    if (problem is None) == (problem_code is None):
        raise TypeError("give either problem or problem_code")
    options = {
        "backend": backend,
        "hardware": hardware,
        "device": device,
        "precision": precision,
        "tolerance": tolerance,
        "policy": policy,
        "allow_pytorch": allow_pytorch,
        "stress": stress,
        "backward": backward,
        "workloads": workloads,
        "baseline": baseline,
    }
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "prompt.jsonl")
        if problem is None:
            problem = Path(folder, "problem.py")
            problem.write_text(problem_code or "", encoding="utf-8")
        arguments = ["dataset", "problems", f"--out={out}", *flags(options), "--", problem]
        done = subprocess.run(
            [_program.PATH, *arguments],
            env=_program.environment(),
            capture_output=True,
            check=False,
        )
        if done.returncode != 0:
            said = done.stderr.decode(errors="replace")
            raise ValueError(said.removeprefix("warpjudge: ").strip())
        rows = out.read_bytes().splitlines()
    if len(rows) != 1:
        raise ValueError(f"{os.fspath(problem)} holds {len(rows)} problems, and one is needed")
    return list(json.loads(rows[0])["prompt"])
