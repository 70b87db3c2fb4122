"""Rewards for reinforcement learning, with the signatures that verl calls.

`ground_truth` is the problem's source, and `solution_str` the model's whole reply.
docs/training.md gives the formula and the settings.
"""

from __future__ import annotations

import hashlib
import json
import logging
import os
import re
import statistics
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypedDict, cast

from warpjudge._check import RequestOptions, Verdict
from warpjudge._client import fresh_seed
from warpjudge._local_service import LocalService
from warpjudge._session import Json, ServiceError, Session, checked_patience, complete, request_body
from warpjudge._transport import Asynchronous, Blocking, Endpoint, Transport

__all__ = [
    "Reward",
    "Scale",
    "compute_score",
    "compute_score_async",
    "compute_score_batch",
    "reward_of",
]

_MOST_KERNEL_BYTES = 2 << 20  # as in the judge
_MOST_BATCH_THREADS = 64
_DEFINES_MODEL = re.compile(r"\b(class|def|as|import)\s+ModelNew\b|\bModelNew\s*=")
_FAULTS = {
    "accepted": "none",
    "bad_input": "problem",  # its file, since the kernel's has been checked by then
    "bad_problem": "problem",
    "judge_error": "judge",
}
_GROUP_KEYS = ("group", "uid", "index", "step")
_LIMITS = ("timeout", "build_timeout", "timing_budget")  # a request may not raise the service's
_VERLS_OWN_KEYWORDS = ("reward_router_address", "reward_model_tokenizer")

_log = logging.getLogger("warpjudge.reward")


class Reward(TypedDict):
    """verl stacks each key over a batch and averages what is no string. So every sample has
    every key, always of one type, and none is None or NaN."""

    score: float
    acc: float  # 1 if it earned a score
    masked: float  # 1 if the score says nothing of the reply
    speedup: float  # the lower end of its interval; 0 unless it was accepted and timed
    fault: str  # "none", "candidate", "problem" or "judge"
    status: str
    finding: str  # the code of what decided against it
    seed: str


class Scale(NamedTuple):
    """An accepted kernel scores `correct_score + min(speedup, max_speedup)`."""

    correct_score: float = 0.3
    max_speedup: float = 10.0
    min_own_share: float = 0.1
    masked_score: float = 0.0


_DEFAULT_SCALE = Scale()


def reward_of(verdict: Mapping[str, Any], scale: Scale = _DEFAULT_SCALE) -> Reward:
    """The reward for a verdict, from whichever judge."""
    status, findings = verdict["status"], verdict["findings"]
    if status != "accepted":
        code = findings[0]["code"]
        # Any kernel can bring this about, and one that draws the same numbers avoids it.
        reward = _unearned("wrong" if code == "random_reference" else status, code, scale)
    elif shortfall := _own_code_shortfall(verdict, scale.min_own_share):
        reward = _unearned("unsound", shortfall, scale)
    else:
        interval = (verdict.get("timing") or {}).get("speedup_interval")
        reward = _unearned(status, "", scale)
        reward["speedup"] = float(interval[0]) if interval else 0.0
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

    `settings` are `url`, `patience`, the fields of `Scale`, and the options of `Client.check`.
    Wrong settings raise, since they would otherwise mask a whole run.
    """
    group = _group_of(data_source, ground_truth, extra_info)
    return complete(_Scorer(settings, Blocking()).score(solution_str, ground_truth, group))


async def compute_score_async(
    data_source: object,
    solution_str: str,
    ground_truth: str,
    extra_info: Mapping[str, Any] | None = None,
    **settings: Any,
) -> Reward:
    """`compute_score` for verl's reward loop, where it takes no thread."""
    group = _group_of(data_source, ground_truth, extra_info)
    return await _Scorer(settings, Asynchronous()).score(solution_str, ground_truth, group)


def compute_score_batch(
    data_sources: Sequence[object],
    solution_strs: Sequence[str],
    ground_truths: Sequence[str],
    extra_infos: Sequence[Mapping[str, Any] | None] | None = None,
    **settings: Any,
) -> list[Reward]:
    """Judges a whole step side by side, for verl's `batch` manager.

    Each group gets a seed for this call alone. A masked reply gets the mean score of the rest of
    its group, and so no advantage.
    """
    infos = [None] * len(solution_strs) if extra_infos is None else extra_infos
    rows = zip(data_sources, ground_truths, infos, strict=True)
    groups = [_group_of(*row) for row in rows]
    scorers = {group: _Scorer(settings, Blocking(), fresh_seed()) for group in set(groups)}

    def score(sample: tuple[str, str, str]) -> Reward:
        reply, problem, group = sample
        return complete(scorers[group].score(reply, problem, group))

    with ThreadPoolExecutor(_MOST_BATCH_THREADS) as pool:
        rewards = list(pool.map(score, zip(solution_strs, ground_truths, groups, strict=True)))
    _level_masked_scores(rewards, groups)
    return rewards


class _Scorer:
    def __init__(
        self, settings: Mapping[str, Any], transport: Transport, seed: int | None = None
    ) -> None:
        given = {
            k: v for k, v in settings.items() if v is not None and k not in _VERLS_OWN_KEYWORDS
        }
        self._url = given.pop("url", None) or os.environ.get("WARPJUDGE_URL")
        self._patience_s = checked_patience(given.pop("patience", None))
        self._scale = Scale(**{k: float(given.pop(k)) for k in Scale._fields if k in given})
        if seed is not None:
            given.setdefault("seed", seed)
        self._options = cast(RequestOptions, given)
        self._transport = transport

    async def score(self, reply: str, problem: str, group: str) -> Reward:
        kernel = reply.rpartition("</think>")[2].partition("<think>")[0]
        shared = None if "seed" in self._options else group
        body = request_body(self._options, problem_code=problem, kernel_code=kernel, group=shared)
        # Decided here, so that no failure of the problem or the service can mask it.
        if flaw := _flaw_of(kernel):
            return _unearned("build_failed", flaw, self._scale)
        try:
            return reward_of(await self._judge(body), self._scale)
        except ServiceError as error:
            if error.status == 413 and len(kernel) > len(problem):
                return _unearned("build_failed", "too_large", self._scale)
            if error.status == 413:
                return _unearned("bad_problem", "too_large", self._scale)
            if error.status is not None and error.status < 500 and error.code != "no_job":
                raise
            return self._masked(error.code, error)
        except TimeoutError as error:
            return self._masked("out_of_patience", error)

    async def _judge(self, body: Json) -> Verdict:
        # The service's timeouts end a running job. If patience did, a hang would be masked.
        endpoint = _endpoint_for(self._url, self._options)
        session = Session(endpoint, self._transport, self._patience_s, until_running=True)
        verdict = await session.check(body)
        if verdict["status"] == "judge_error":
            verdict = await session.check(body)
        if verdict["status"] == "judge_error":
            _log.warning("a reward is masked: %s", verdict["findings"][0]["message"])
        return verdict

    def _masked(self, code: str, error: Exception) -> Reward:
        _log.warning("a reward is masked: %s", error)
        return _unearned("judge_error", code, self._scale)


def _unearned(status: str, finding: str, scale: Scale) -> Reward:
    fault = _FAULTS.get(status, "candidate")
    masked = fault in ("problem", "judge")
    return Reward(
        score=float(scale.masked_score) if masked else 0.0,
        acc=0.0,
        masked=float(masked),
        speedup=0.0,
        fault=fault,
        status=status,
        finding=finding,
        seed="",
    )


def _flaw_of(kernel: str) -> str | None:
    if len(kernel.encode(errors="replace")) > _MOST_KERNEL_BYTES:
        return "too_large"
    if "\0" in kernel:
        return "syntax_error"
    return None if _DEFINES_MODEL.search(kernel) else "no_model_new"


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
