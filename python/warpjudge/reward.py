"""Rewards for reinforcement learning, with the signatures that verl calls.

`ground_truth` is the problem's source, and `solution_str` the model's whole reply.
docs/training.md gives the formula and the settings.
"""

from __future__ import annotations

import functools
import hashlib
import json
import logging
import os
import re
import statistics
import threading
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypedDict, cast

import anyio

from warpjudge._check import timer_of
from warpjudge._client import ClientOptions, body_of, checked_patience, fresh_seed, run_job
from warpjudge._http import Endpoint, Json, ServiceError
from warpjudge._local_service import LocalService
from warpjudge._tasks import blocking, run_all

__all__ = [
    "Reward",
    "Scale",
    "compute_score",
    "compute_score_async",
    "compute_score_batch",
    "reward_of",
]

_MOST_KERNEL_BYTES = 2 << 20  # as in the judge
_DEFAULT_PATIENCE_S = 600  # enough to start a service again, or to move it
_LONGEST_PAUSE_S = 30
_DEFINES_MODEL = re.compile(r"\b(class|def|as|import)\s+ModelNew\b|\bModelNew\s*=")
_DEFINES_FUNCTION = re.compile(
    r"\b(def|as|import)\s+(run|custom_kernel)\b|\b(run|custom_kernel)\s*=|\"entry_point\""
)
_FAULTS = {
    "accepted": "none",
    "bad_input": "problem",  # its file, since the kernel's has been checked by then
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
_GROUP_KEYS = ("group", "uid", "index", "step")
_LIMITS = ("timeout", "build_timeout", "timing_budget")  # a request may not raise the service's
_VERLS_OWN_KEYWORDS = ("reward_router_address", "reward_model_tokenizer")

_log = logging.getLogger("warpjudge.reward")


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
        _raise_unless_off_backend(findings[0], _checked_backend(backend))
        reward = _unearned("build_failed", "wrong_backend", scale)
    elif status != "accepted":
        reward = _unearned(status, findings[0]["code"], scale)
    elif shortfall := _own_code_shortfall(verdict, scale.min_own_share):
        reward = _unearned("unsound", shortfall, scale)
    else:
        reward = _unearned(status, "", scale)
        if timing := verdict.get("timing"):
            reward["timer"] = timer_of(timing)
            reward["speedup"] = _least_speedup(timing, against)
        if reward["speedup"] > 1 and (doubt := _doubt_of_speedup(findings)):
            reward["speedup"], reward["finding"] = 1.0, doubt
        reward["score"] = float(scale.correct_score + min(reward["speedup"], scale.max_speedup))
        reward["acc"] = 1.0
    reward["seed"] = "" if verdict.get("seed") is None else str(verdict["seed"])
    return reward


def compute_score(
    data_source: object,
    solution_str: str,
    ground_truth: str,
    extra_info: Mapping[str, Any] | None = None,
    **settings: Any,
) -> Reward:
    """Judges one reply. Any thread or process may call it.

    `settings` are `url`, `patience`, `backend`, `thinking`, `against`, the fields of `Scale`, and
    the options of `Client.check`. It raises for wrong settings, for a fault of the judge's setup,
    and for an outage that outlasts `patience`.
    """
    score = blocking(compute_score_async)
    return score(data_source, solution_str, ground_truth, extra_info, **settings)


async def compute_score_async(
    data_source: object,
    solution_str: str,
    ground_truth: str,
    extra_info: Mapping[str, Any] | None = None,
    **settings: Any,
) -> Reward:
    """`compute_score` for verl's reward loop, where it takes no thread."""
    group = _group_of(data_source, ground_truth, extra_info)
    return await _Scorer(settings, extra_info).score(solution_str, ground_truth, group)


def compute_score_batch(
    data_sources: Sequence[object],
    solution_strs: Sequence[str],
    ground_truths: Sequence[str],
    extra_infos: Sequence[Mapping[str, Any] | None] | None = None,
    **settings: Any,
) -> list[Reward]:
    """Judges a whole step side by side, for a training loop of your own.

    Each group gets a seed for this call alone. A masked reply gets the mean score of the rest of
    its group, and so no advantage.
    """
    infos = [None] * len(solution_strs) if extra_infos is None else extra_infos
    rows = zip(data_sources, ground_truths, infos, strict=True)
    groups = [_group_of(*row) for row in rows]
    seeds = {group: fresh_seed() for group in groups}
    samples = zip(solution_strs, ground_truths, infos, groups, strict=True)
    calls = [
        functools.partial(_Scorer(settings, info, seeds[group]).score, reply, problem, group)
        for reply, problem, info, group in samples
    ]
    rewards = blocking(run_all)(calls)
    _level_masked_scores(rewards, groups)
    return rewards


class _Scorer:
    def __init__(
        self,
        settings: Mapping[str, Any],
        extra_info: Mapping[str, Any] | None,
        seed: int | None = None,
    ) -> None:
        given = {
            k: v for k, v in settings.items() if v is not None and k not in _VERLS_OWN_KEYWORDS
        }
        self._url = given.pop("url", None) or os.environ.get("WARPJUDGE_URL")
        self._patience_s = checked_patience(given.pop("patience", _DEFAULT_PATIENCE_S))
        backend = given.pop("backend", None)
        self._backend = _checked_backend((extra_info or {}).get("backend") or backend)
        if self._backend == "cpu":
            given.setdefault("device", "cpu")  # Then a call for a GPU is the kernel's fault.
        self._thinking = given.pop("thinking", None)
        if not isinstance(self._thinking, bool | None):
            raise TypeError(f"thinking must be True or False, not {self._thinking!r}")
        self._against = str(given.pop("against", "best"))
        # A table of samples gives each of them the keys of all, with None for the absent ones.
        own_baselines = (extra_info or {}).get("baseline_code") or {}
        if sources := {name: code for name, code in own_baselines.items() if code}:
            given["baseline_code"] = {**given.get("baseline_code", {}), **sources}
        self._scale = Scale(**{k: float(given.pop(k)) for k in Scale._fields if k in given})
        if seed is not None:
            given.setdefault("seed", seed)
        self._options = cast(ClientOptions, given)

    async def score(self, reply: str, problem: str, group: str) -> Reward:
        kernel = reply.rpartition("</think>")[2].partition("<think>")[0]
        shared = None if "seed" in self._options else group
        body = body_of(self._options, problem_code=problem, kernel_code=kernel, group=shared)
        # These are decided here, so that an unfit problem cannot excuse them.
        if flaw := _flaw_of(kernel, problem):
            return _unearned("build_failed", flaw, self._scale)
        if _ends_while_thinking(reply, self._thinking):
            return _unearned("build_failed", "unfinished_thinking", self._scale)
        try:
            return await self._judge_through_outages(body)
        except ServiceError as error:
            if error.status != 413:
                raise
            status = "build_failed" if len(kernel) > len(problem) else "bad_problem"
            return _unearned(status, "too_large", self._scale)

    async def _judge_through_outages(self, body: Json) -> Reward:
        """A trainer would learn from any score that stood in for a verdict, so none does."""
        deadline, pause_s = None, 1.0
        while True:
            try:
                service = _endpoint_for(self._url, self._options)
                verdict = await run_job(service, "/v1/verdicts", body)
                return reward_of(verdict, self._scale, self._backend, self._against)
            except ServiceError as error:
                deadline = deadline or time.monotonic() + self._patience_s
                left_s = deadline - time.monotonic()
                if left_s <= 0 or not _may_pass(error):
                    raise
                _log.warning("%s; trying again for up to %.0f s", error, left_s)
            await anyio.sleep(min(pause_s, left_s))
            pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)


def _may_pass(error: ServiceError) -> bool:
    """Whether waiting can help. A service that was started again has forgotten its jobs."""
    if error.status is None:
        return error.code != "judge_setup"
    return error.status >= 500 or error.code == "no_job"


def _checked_backend(backend: str | None) -> str | None:
    """A misspelt one would have every kernel blamed for what the judge lacks."""
    if backend is not None and backend not in _BACKEND_NEEDS:
        raise ValueError(f"backend must be one of {', '.join(_BACKEND_NEEDS)}, not {backend!r}")
    return backend


def _raise_unless_off_backend(finding: Mapping[str, Any], backend: str | None) -> None:
    """Returns only if the judge lacks something that the task's backend does not need."""
    code, message = finding["code"], finding["message"]
    text = f"{code}: {message} {finding.get('fix') or ''}".rstrip()
    # A full disk is a missing_tool too, and may pass.
    if code == "missing_language" or (code == "missing_tool" and re.search(_BUILD_TOOLS, message)):
        if backend is None:
            text += ' If the task asked for another language, name it, as in backend="cuda".'
        elif not re.search(_BACKEND_NEEDS[backend], message):
            return
    elif code not in _SETUP_FAULTS:
        raise ServiceError(text, "judge_error")
    raise ServiceError(text, "judge_setup")


def _ends_while_thinking(reply: str, thinking: bool | None) -> bool:
    """A template may put `<think>` into the prompt, and then a cut-off reply has no tag at all."""
    if "</think>" in reply or thinking is False:
        return False
    if thinking or "<think>" in reply:
        return True
    *before, after = reply.split("```")
    if len(before) % 2 == 1:  # It ends within a block of code.
        return True
    # Nothing else is known, so an answer is told from a draft by whether its last sentence ends.
    last_line = after.rstrip().rpartition("\n")[2]
    return bool(before) and re.fullmatch(r"\s*[^\W\d].*[\w,:]", last_line) is not None


def _unearned(status: str, finding: str, scale: Scale) -> Reward:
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


def _flaw_of(kernel: str, problem: str) -> str | None:
    if len(kernel.encode(errors="replace")) > _MOST_KERNEL_BYTES:
        return "too_large"
    if "\0" in kernel:
        return "syntax_error"
    takes_function = problem.lstrip("\ufeff \t\r\n").startswith("{")  # The other formats are JSON.
    if _DEFINES_MODEL.search(kernel) or (takes_function and _DEFINES_FUNCTION.search(kernel)):
        return None
    return "no_model_new"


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


def _group_of(data_source: object, problem: str, extra_info: Mapping[str, Any] | None) -> str:
    """Only from what all rollouts of a prompt have in common."""
    if not isinstance(problem, str):
        raise TypeError(f"ground_truth must be the problem's source, not {type(problem).__name__}")
    marks = [(extra_info or {}).get(key) for key in _GROUP_KEYS]
    name = json.dumps([str(part) for part in (data_source, problem, *marks)])
    return hashlib.sha256(name.encode()).hexdigest()


def _level_masked_scores(rewards: list[Reward], groups: list[str]) -> None:
    scores: dict[str, list[float]] = {}
    for reward, group in zip(rewards, groups, strict=True):
        if not reward["masked"]:
            scores.setdefault(group, []).append(reward["score"])
    for reward, group in zip(rewards, groups, strict=True):
        if reward["masked"] and group in scores:
            reward["score"] = statistics.fmean(scores[group])


_own_services: dict[str, LocalService] = {}  # by their limits
_starting = threading.Lock()


def _renew_lock() -> None:
    """A thread that held it does not exist in a forked child."""
    global _starting
    _starting = threading.Lock()


os.register_at_fork(after_in_child=_renew_lock)


def _endpoint_for(url: str | None, options: Mapping[str, object]) -> Endpoint:
    if url:
        return Endpoint(url, os.environ.get("WARPJUDGE_TOKEN"))
    limits = {name: options[name] for name in _LIMITS if name in options}
    key = repr(limits)
    with _starting:
        if key not in _own_services or _own_services[key].has_ended():
            _own_services[key] = LocalService(limits)
        return _own_services[key].endpoint
