"""From a verdict to its reward. docs/training.md gives the formula."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypedDict

from warpjudge._check import timer_of
from warpjudge._http import ServiceError

_FAULTS = {
    "accepted": "none",
    "bad_input": "problem",  # unless it is about the kernel's file
    "bad_problem": "problem",
}
# Each backend that a task may name, with the words by which the judge reports what it needs.
_BUILD_TOOLS = "compiler|nvcc|ninja|headers"
_BACKEND_NEEDS = {
    "cuda": _BUILD_TOOLS,
    "cpu": _BUILD_TOOLS,
    "triton": "Triton",
    "tilelang": "TileLang",
    "cute": f"CuTe|CUTLASS|{_BUILD_TOOLS}",
    "cutlass": f"CuTe|CUTLASS|{_BUILD_TOOLS}",
    "thunderkittens": f"ThunderKittens|{_BUILD_TOOLS}",
    "helion": "Helion|Triton",
    "cutile": "cuTile",
    "numba": "Numba",
    "cupy": "CuPy",
    "pallas": "Pallas",
}
_SETUP_FAULTS = ("no_gpu", "no_device_time", "sandbox_too_weak")  # whatever the kernel's language


class Reward(TypedDict):
    """verl stacks each key over a batch and averages what is no string. So every sample has
    every key, always of one type, and none is None or NaN."""

    score: float
    acc: float  # 1 if it earned a score
    masked: float  # 1 if the problem is unfit, so that the score says nothing of the reply
    speedup: float  # the lower end of its interval; 0 unless it was accepted and timed
    timer: str  # "device" or "call", which gave the speedup; empty if there is none
    fault: str  # "none", "candidate" or "problem"
    status: str
    finding: str  # the code of what decided against it, or against its speedup
    seed: str


class Scale(NamedTuple):
    """An accepted kernel scores `correct_score + min(speedup, max_speedup)`."""

    correct_score: float = 0.3
    max_speedup: float = 10.0
    min_own_share: float = 0.1
    masked_score: float = 0.0


_DEFAULT_SCALE = Scale()


def reward_of(
    verdict: Mapping[str, Any],
    scale: Scale = _DEFAULT_SCALE,
    backend: str | None = None,
    against: str = "best",
) -> Reward:
    """The reward for a verdict, from whichever judge, on a task that asked for `backend`.

    Its speedup is `against` "reference", a baseline by its name, or the "best" of them all.
    A `judge_error` raises ServiceError, unless the kernel left its backend to bring it about.
    """
    status, findings = verdict["status"], verdict["findings"]
    if status == "judge_error":
        _raise_unless_off_backend(verdict, checked_backend(backend))
        reward = unearned("build_failed", "wrong_backend", scale)
    elif status == "bad_input" and names_candidate(verdict):
        reward = unearned("build_failed", findings[0]["code"], scale)
    elif status != "accepted":
        reward = unearned(status, findings[0]["code"], scale)
    elif shortfall := _own_code_shortfall(verdict, scale.min_own_share):
        reward = unearned("unsound", shortfall, scale)
    else:
        reward = unearned(status, "", scale)
        if timing := verdict.get("timing"):
            reward["timer"] = timer_of(timing)
            reward["speedup"] = _least_speedup(timing, against)
        if reward["speedup"] > 1 and (doubt := _doubt_of_speedup(findings)):
            reward["speedup"], reward["finding"] = 1.0, doubt
        reward["score"] = float(scale.correct_score + min(reward["speedup"], scale.max_speedup))
        reward["acc"] = 1.0
    reward["seed"] = "" if verdict.get("seed") is None else str(verdict["seed"])
    return reward


def unearned(status: str, finding: str, scale: Scale) -> Reward:
    fault = _FAULTS.get(status, "candidate")
    masked = fault == "problem"
    return Reward(
        score=float(scale.masked_score) if masked else 0.0,
        acc=0.0,
        masked=float(masked),
        speedup=0.0,
        timer="",
        fault=fault,
        status=status,
        finding=finding,
        seed="",
    )


def checked_backend(backend: str | None) -> str | None:
    """A misspelt one would have every kernel blamed for what the judge lacks."""
    if backend is not None and backend not in _BACKEND_NEEDS:
        raise ValueError(f"backend must be one of {', '.join(_BACKEND_NEEDS)}, not {backend!r}")
    return backend


def names_candidate(verdict: Mapping[str, Any]) -> bool:
    """Whether the deciding finding is about the candidate's file."""
    path, message = (verdict.get("candidate") or {}).get("path"), verdict["findings"][0]["message"]
    return bool(path and re.search(rf"(?<![\w./-]){re.escape(path)}", message))


def _raise_unless_off_backend(verdict: Mapping[str, Any], backend: str | None) -> None:
    """Returns only if the judge lacks something that the kernel needs, and its backend does not."""
    finding, stages = verdict["findings"][0], verdict.get("stages")
    is_the_kernels = not stages or stages[-1]["name"] not in ("audit", "baseline")
    code, message = finding["code"], finding["message"]
    text = f"{code}: {message} {finding.get('fix') or ''}".rstrip()
    # A full disk is a missing_tool too, and may pass.
    if code == "missing_language" or (code == "missing_tool" and re.search(_BUILD_TOOLS, message)):
        if backend is None:
            text += ' If the task asked for another language, name it, as in backend="cuda".'
        elif is_the_kernels and not re.search(_BACKEND_NEEDS[backend], message):
            return
    elif code not in _SETUP_FAULTS:
        raise ServiceError(text, "judge_error")
    raise ServiceError(text, "judge_setup")


def _least_speedup(timing: Mapping[str, Any], against: str) -> float:
    races = {"reference": timing, **(timing.get("baselines") or {})}
    least = {name: float(race["speedup_interval"][0]) for name, race in races.items()}
    if against == "best":
        return min(least.values())
    if against not in least:
        raise ValueError(f"against must be best or one of {', '.join(least)}, not {against!r}")
    return least[against]


def _doubt_of_speedup(findings: Sequence[Mapping[str, Any]]) -> str | None:
    """The code of a finding for which the kernel earns no more than the reference would."""
    codes = {finding["code"] for finding in findings}
    # A kernel that will not take varied values may have been timed on answers that it kept.
    if {"relies_on_input_structure", "timed_inputs_repeat"} <= codes:
        return "timed_inputs_repeat"
    # Other work may have slowed the reference by any factor, and that work may be the kernel's.
    return "timing_disturbed" if "timing_disturbed" in codes else None


def _own_code_shortfall(verdict: Mapping[str, Any], least_share: float) -> str | None:
    if least_share <= 0:
        return None
    if any(finding["code"] == "own_code_unverified" for finding in verdict["findings"]):
        return "own_code_unverified"  # or hiding from the watch would pay
    shares = verdict.get("time_shares")
    return "low_own_share" if shares and shares["own"] < least_share else None
