"""Answers the requests of src/capture/model_process.cpp, one at a time."""

import contextlib
import json
import os
import struct
import sysconfig
import traceback
from pathlib import Path
from typing import Any

import torch

from warpjudge._capture import CaptureError, UsageError, calls, drafts, example, groups, timing
from warpjudge._worker.operators import _without_compiler

_CHANNEL = 3
_LENGTH = struct.Struct("=I")
_LIBRARIES = (
    sysconfig.get_path("stdlib"),
    os.path.dirname(os.path.dirname(torch.__file__)),
    os.path.dirname(os.path.dirname(__file__)),
    "<",
)


class Requests:
    """In the order in which they come."""

    def load(self, path: str, function: str, on_gpu: bool, keeps_modes: bool) -> object:
        self._example = example.load(path, function, on_gpu, keeps_modes)
        return type(self._example.model).__name__

    def record(self, depth: int) -> None:
        # The first run may fill caches or shape lazy modules, and so be unlike the others.
        self._example.run(self._example.fresh_arguments())
        self._calls = calls.follow(self._example)
        self._groups = groups.group_calls(self._example, self._calls, depth)
        groups.sample(self._example, self._groups)

    def time(self, budget_s: float) -> object:
        times = timing.measure(self._example, self._calls, budget_s)
        whole_us = list(times.own_us)
        for place, call in reversed(list(enumerate(self._calls))):
            if call.parent is not None:
                whole_us[call.parent] += whole_us[place]

        def describe(workload: groups.Workload) -> object:
            return {
                "shape": workload.label,
                "calls": len(workload.places),
                "time_us": sum(whole_us[place] for place in workload.places),
                "own_us": sum(times.own_us[place] for place in workload.places),
                "work": workload.work,
                "why_uncounted": workload.why_uncounted,
                "obstacle": workload.obstacle,
            }

        modules = [
            {
                "kind": type(group.module).__name__,
                "path": group.paths[0],
                "instances": len(group.paths),
                "is_offered": group.is_offered,
                "workloads": [describe(workload) for workload in group.workloads.values()],
            }
            for group in self._groups
        ]
        return {
            "model_us": times.model_us,
            "call_us": times.call_us,
            "waiting_share": times.waiting_share,
            "modules": modules,
        }

    def draft(self, module: int, workloads: list[int], folder: str, name: str) -> object:
        group = self._groups[module]
        listed = list(group.workloads.values())
        chosen = [listed[place] for place in workloads]
        return drafts.draft(self._example, group, chosen, Path(folder), name)


def _describe(error: BaseException) -> str:
    """With the last line of the user's code that it passed."""
    if isinstance(error, CaptureError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not frame.filename.startswith(_LIBRARIES)]
    place = f", at {own[-1].filename}:{own[-1].lineno}" if own else ""
    return f"{type(error).__name__}: {str(error).strip():.600}{place}"


def _answer(requests: Requests, op: str, body: dict[str, Any]) -> tuple[str, object]:
    try:
        # The user's function may train, or compile. The model itself is watched without either.
        with contextlib.ExitStack() as modes:
            if op != "load":
                modes.enter_context(torch.no_grad())
                modes.enter_context(_without_compiler())
            return "reply", getattr(requests, op)(**body)
    except (Exception, SystemExit) as error:
        return "refusal" if isinstance(error, UsageError) else "failure", _describe(error)


def main() -> None:
    os.set_inheritable(_CHANNEL, False)
    requests = Requests()
    with open(_CHANNEL, "rb") as incoming, open(_CHANNEL, "wb", closefd=False) as outgoing:
        while header := incoming.read(_LENGTH.size):
            op, body = json.loads(incoming.read(_LENGTH.unpack(header)[0]))
            frame = json.dumps(_answer(requests, op, body), ensure_ascii=False)
            data = frame.encode(errors="replace")
            outgoing.write(_LENGTH.pack(len(data)) + data)
            outgoing.flush()
