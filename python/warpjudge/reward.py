"""Rewards for reinforcement learning, with the signatures that verl and TRL call.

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
from typing import Any, cast

import anyio

from warpjudge import _trl
from warpjudge._client import (
    ClientOptions,
    body_of,
    checked_patience,
    fresh_key,
    fresh_seed,
    run_job,
)
from warpjudge._http import Endpoint, Json, ServiceError
from warpjudge._local_service import LocalService
from warpjudge._reward_formula import (
    Reward,
    Scale,
    checked_backend,
    names_candidate,
    reward_of,
    unearned,
)
from warpjudge._tasks import blocking, run_all

__all__ = [
    "Reward",
    "Scale",
    "compute_score",
    "compute_score_async",
    "compute_score_batch",
    "reward_of",
    "trl_reward",
]

_MOST_KERNEL_BYTES = 2 << 20  # as in the judge
_DEFAULT_PATIENCE_S = 600  # enough to start a service again, or to move it
_LONGEST_PAUSE_S = 30
_FENCE = re.compile(r"^[ \t]*```|```\w*[ \t\r]*$", re.MULTILINE)  # and not one within a sentence
_DEFINES_MODEL = re.compile(r"\b(class|def|as|import)\s+ModelNew\b|\bModelNew\s*=")
_DEFINES_FUNCTION = re.compile(
    r"\b(def|as|import)\s+(run|custom_kernel)\b|\b(run|custom_kernel)\s*=|\"entry_point\""
)
_GROUP_KEYS = ("group", "uid", "index", "step")
_LIMITS = ("timeout", "build_timeout", "timing_budget")  # a request may not raise the service's
_VERLS_OWN_KEYWORDS = ("reward_router_address", "reward_model_tokenizer")

_log = logging.getLogger("warpjudge.reward")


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


def trl_reward(completions: Sequence[_trl.Completion], **keywords: Any) -> list[float | None]:
    """A reward function for TRL's trainers, on the rows of `warpjudge dataset problems`.

    Give it the settings of `compute_score` with `functools.partial`. A completion gets None if its
    problem is unfit, or if the judge keeps failing on it and not on all the others.
    """
    samples = _trl.samples_in(completions, keywords)
    settings = _trl.settings_in(keywords)
    errors: list[ServiceError] = []

    async def score(sample: _trl.Sample) -> Reward | None:
        try:
            return await compute_score_async(*sample, **settings)
        except ServiceError as error:
            if error.code != "judge_error":
                raise
            _log.warning("%s; this completion gets no reward", error)
            errors.append(error)
            return None

    rewards = blocking(run_all)([functools.partial(score, sample) for sample in samples])
    if errors and len(errors) == len(samples):
        raise errors[0]
    _trl.log(rewards, keywords)
    return [None if not reward or reward["masked"] else reward["score"] for reward in rewards]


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
        _add_stated_options(given, extra_info)
        self._url = given.pop("url", None) or os.environ.get("WARPJUDGE_URL")
        self._patience_s = checked_patience(given.pop("patience", _DEFAULT_PATIENCE_S))
        backend = given.pop("backend", None)
        self._backend = checked_backend((extra_info or {}).get("backend") or backend)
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
            return unearned("build_failed", flaw, self._scale)
        if _ends_while_thinking(reply, self._thinking):
            return unearned("build_failed", "unfinished_thinking", self._scale)
        try:
            return await self._judge_through_outages(body)
        except ServiceError as error:
            if error.status != 413:
                raise
            status = "build_failed" if len(kernel) > len(problem) else "bad_problem"
            return unearned(status, "too_large", self._scale)

    async def _judge_through_outages(self, body: Json) -> Reward:
        """A trainer would learn from any score that stood in for a verdict, so none does."""
        deadline, pause_s, key = None, 1.0, fresh_key()
        while True:
            try:
                service = _endpoint_for(self._url, self._options)
                verdict = await run_job(service, "/v1/verdicts", body, key)
                return self._reward_of(verdict, body["kernel_code"])
            except ServiceError as error:
                deadline = deadline or time.monotonic() + self._patience_s
                left_s = deadline - time.monotonic()
                if left_s <= 0 or not _may_pass(error):
                    raise
                if error.code == "judge_error":
                    key = fresh_key()  # The old one would only fetch that verdict again.
                _log.warning("%s; trying again for up to %.0f s", error, left_s)
            await anyio.sleep(min(pause_s, left_s))
            pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)

    def _reward_of(self, verdict: Json, kernel: str) -> Reward:
        # The judge takes malformed JSON for its user's mistake, or for a broken problem. Here the
        # model wrote it, and must not get itself masked that way.
        is_unread = verdict["status"] in ("bad_input", "bad_problem") and names_candidate(verdict)
        if is_unread and _is_json(kernel):
            return unearned("build_failed", "bad_solution", self._scale)
        reward = reward_of(verdict, self._scale, self._backend, self._against)
        if reward["masked"]:
            finding = verdict["findings"][0]
            if finding["code"] == "usage":  # Masking would take all reward from a whole run.
                raise ValueError(finding["message"])
            _warn_once(f"a problem earns no reward: {finding['message']}")
        return reward


@functools.lru_cache(maxsize=1024)
def _warn_once(message: str) -> None:
    _log.warning("%s", message)


def _add_stated_options(settings: dict[str, Any], extra_info: Mapping[str, Any] | None) -> None:
    """A row of `dataset problems` has the rules that its prompt states, and is judged by them."""
    stated = json.loads((extra_info or {}).get("judge_options") or "{}")
    if sources := stated.pop("baseline_code", None):
        settings["baseline_code"] = {**settings.get("baseline_code", {}), **sources}
    for name, value in stated.items():
        given = settings.setdefault(name, value)
        if (",".join(map(str, given)) if isinstance(given, list | tuple) else given) != value:
            raise ValueError(
                f"{name} is {given!r}, but the prompt was written for {value!r}. Give it to "
                "`warpjudge dataset problems` instead."
            )


def _may_pass(error: ServiceError) -> bool:
    """Whether waiting can help. A service without a store forgets its jobs when it restarts."""
    if error.status is None:
        return error.code != "judge_setup"
    return error.status >= 500 or error.code == "no_job"


def _ends_while_thinking(reply: str, thinking: bool | None) -> bool:
    """A template may put `<think>` into the prompt, and then a cut-off reply has no tag at all."""
    if "</think>" in reply or thinking is False:
        return False
    if thinking or "<think>" in reply:
        return True
    *before, after = _FENCE.split(reply)
    if len(before) % 2 == 1:  # It ends within a block of code.
        return True
    # Nothing else is known, so an answer is told from a draft by whether its last sentence ends.
    last_line = after.rstrip().rpartition("\n")[2]
    return bool(before) and re.fullmatch(r"\s*[^\W\d].*[\w,:]", last_line) is not None


def _is_json(source: str) -> bool:
    return source.lstrip("\ufeff \t\r\n").startswith("{")


def _flaw_of(kernel: str, problem: str) -> str | None:
    if len(kernel.encode(errors="replace")) > _MOST_KERNEL_BYTES:
        return "too_large"
    if "\0" in kernel:
        return "syntax_error"
    takes_function = _is_json(problem)  # as the other formats are
    if _DEFINES_MODEL.search(kernel) or (takes_function and _DEFINES_FUNCTION.search(kernel)):
        return None
    return "no_model_new"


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
