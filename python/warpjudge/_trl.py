"""What TRL passes to a reward function: the completions, and as keywords each of the dataset's
columns and some objects of the trainer's. The user's settings come among those."""

from __future__ import annotations

import secrets
import statistics
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from warpjudge._client import ClientOptions
from warpjudge._reward_formula import Reward, Scale

Completion = str | Sequence[Mapping[str, Any]]  # text, or messages

_SETTINGS = {
    *("url", "patience", "backend", "thinking", "against"),
    *Scale._fields,
    *ClientOptions.__optional_keys__,
}
_REASONING_KEYS = ("reasoning_content", "thinking")  # Tokenizers differ in its name.


class Sample(NamedTuple):
    """The arguments of `compute_score`."""

    data_source: object
    reply: str
    problem: str
    extra_info: Mapping[str, Any]


def samples_in(completions: Sequence[Completion], keywords: Mapping[str, Any]) -> list[Sample]:
    def column(name: str) -> list[Any]:
        values = keywords.get(name)
        return values if isinstance(values, list) else [None] * len(completions)

    # A prompt's completions may be spread over processes, which agree on nothing but the step.
    state = keywords.get("trainer_state")
    step = secrets.token_hex(8) if state is None else state.global_step
    columns = (column("data_source"), column("extra_info"), column("backend"))
    return [
        Sample(source, _text_of(reply), problem, {"backend": backend, **(info or {}), "step": step})
        for reply, problem, source, info, backend in zip(
            completions, _problems_in(keywords), *columns, strict=True
        )
    ]


def settings_in(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Every column is a list, so any other plain value is a setting, even a misspelt one."""
    for name in keywords.keys() & _SETTINGS - {"backend"}:
        if isinstance(keywords[name], list):
            raise TypeError(
                f"{name} is a setting, and cannot be a list. Rename a column of that name, or give "
                "the setting as a tuple."
            )
    return {
        name: value
        for name, value in keywords.items()
        if isinstance(value, str | int | float | tuple | dict)
        or (name in _SETTINGS and not isinstance(value, list))
    }


def log(rewards: Sequence[Reward | None], keywords: Mapping[str, Any]) -> None:
    """Every process must log the same names, so each is logged whatever the rewards are."""
    if rewards and (log_metric := keywords.get("log_metric")):
        accepted = [bool(reward and reward["acc"]) for reward in rewards]
        unscored = [not reward or bool(reward["masked"]) for reward in rewards]
        log_metric("warpjudge/accepted", statistics.fmean(accepted))
        log_metric("warpjudge/unscored", statistics.fmean(unscored))
    if log_extra := keywords.get("log_extra"):
        log_extra("status", [reward["status"] if reward else "judge_error" for reward in rewards])
        log_extra("finding", [reward["finding"] if reward else "" for reward in rewards])
        log_extra("speedup", [reward["speedup"] if reward else 0.0 for reward in rewards])


def _problems_in(keywords: Mapping[str, Any]) -> Sequence[str]:
    if "reward_model" in keywords:
        return [one["ground_truth"] for one in keywords["reward_model"]]
    for name in ("ground_truth", "code"):
        if isinstance(sources := keywords.get(name), list):
            return sources
    raise TypeError(
        "the dataset needs each problem's source in a column `ground_truth` or `code`, or the "
        "`reward_model` of `warpjudge dataset problems`; and remove_unused_columns must be False"
    )


def _text_of(completion: Completion) -> str:
    """Of the model's last message. What a tool said is never judged."""
    if isinstance(completion, str):
        return completion
    message = next((one for one in reversed(completion) if one["role"] == "assistant"), {})
    content = message.get("content") or ""
    if not isinstance(content, str):
        content = "".join(part.get("text") or "" for part in content)
    # A tokenizer that parses replies has taken out the thinking, and the tag that ended it.
    has_thought = any(message.get(key) is not None for key in _REASONING_KEYS)
    return "</think>" + content if has_thought else content
