"""Which operators and native functions a call on the CPU runs, and when."""

import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

import torch

from warpjudge._worker.operators import PYTORCH_NAMESPACES, Arguments, Model
from warpjudge._worker.own_code import is_own_function, watching_ctypes_calls

Event = dict[str, object]

_CALL = "warpjudge::call"
_Span: Any = torch._C._profiler._RecordFunctionFast


def trace(
    model: Model, prepare: Callable[[int], Arguments], calls: int, call_us: float
) -> list[list[Event]]:
    """Each call's outermost events. Empty if the model does not run while it is watched.

    Watching slows a call down, so each is scaled to the `call_us` that it takes unwatched.
    """
    profile: Any = torch.autograd.profiler.profile
    try:
        with profile() as recording, watching_ctypes_calls(_Span):
            for index in range(calls):
                _call_with_spans(model, prepare(index))
    except Exception:
        return []
    events = sorted(recording.kineto_results.events(), key=lambda e: (e.start_ns(), -e.end_ns()))
    return [list(_outermost(events, call, call_us)) for call in events if call.name() == _CALL]


def _call_with_spans(model: Model, arguments: Arguments) -> None:
    """PyTorch's profiler knows only operators, so native functions are given spans of their own."""
    open_spans = []

    def on_python_event(_: FrameType, event: str, function: Any) -> None:
        if not event.startswith("c_") or not is_own_function(function):
            return
        if event == "c_call":
            open_spans.append(_Span(function.__name__))
            open_spans[-1].__enter__()
        else:
            open_spans.pop().__exit__(None, None, None)

    with _Span(_CALL):
        sys.setprofile(on_python_event)
        try:
            model(*arguments)
        finally:
            sys.setprofile(None)


def _outermost(events: list[Any], call: Any, call_us: float) -> Iterator[Event]:
    def scaled_ns(time_ns: int) -> int:  # from 1, as 0 stands for no time at all
        return 1 + int(1e3 * call_us * (time_ns - call.start_ns()) / call.duration_ns())

    free_from_ns = call.start_ns()
    for event in events:
        if event is call or not free_from_ns <= event.start_ns() < call.end_ns():
            continue
        free_from_ns = event.end_ns()
        is_operator = event.name().partition("::")[0] in PYTORCH_NAMESPACES
        if is_operator and "empty" in event.name():
            continue  # an allocation is the host's time, and no work
        yield {
            "name": event.name(),
            "kind": "operator" if is_operator else "native",
            "start_ns": scaled_ns(event.start_ns()),
            "end_ns": scaled_ns(event.end_ns()),
        }
