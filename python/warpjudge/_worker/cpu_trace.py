"""Which operators and native functions a call on the CPU runs, and when."""

import functools
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

import torch

from warpjudge._worker.operators import PYTORCH_NAMESPACES, Arguments, Model
from warpjudge._worker.own_code import is_own_function, watching_ctypes_calls

Event = dict[str, object]

_CALL = "warpjudge call"
_NATIVE = "warpjudge::"
_Span: Any = torch._C._profiler._RecordFunctionFast


def trace(
    model: Model, prepare: Callable[[int], Arguments], calls: int, call_us: float
) -> list[list[Event]]:
    """Each call's steps, fitted to its timed `call_us`. Empty if it does not run while watched."""
    profile: Any = torch.autograd.profiler.profile
    try:
        with profile() as recording, watching_ctypes_calls(_native_span):
            for index in range(calls):
                _call_with_spans(model, prepare(index))
    except Exception:
        return []
    events = sorted(recording.kineto_results.events(), key=lambda e: (e.start_ns(), -e.end_ns()))
    return [
        _fitted(list(_steps(events, call)), call, 1e3 * call_us)
        for call in events
        if call.name() == _CALL
    ]


def _native_span(name: str) -> Any:
    return _Span(_NATIVE + name)


def _call_with_spans(model: Model, arguments: Arguments) -> None:
    """PyTorch's profiler knows only operators, so native functions are given spans of their own."""
    open_spans = []

    def on_python_event(_: FrameType, event: str, function: Any) -> None:
        if not event.startswith("c_") or not is_own_function(function):
            return
        if event == "c_call":
            open_spans.append(_native_span(function.__name__))
            open_spans[-1].__enter__()
        else:
            open_spans.pop().__exit__(None, None, None)

    with _Span(_CALL):
        sys.setprofile(on_python_event)
        try:
            model(*arguments)
        finally:
            sys.setprofile(None)


def _steps(events: list[Any], call: Any) -> Iterator[Any]:
    """The outermost operators and native functions that do more than allocate or make a view."""
    # The others are labels, such as a user's `record_function`.
    inside = [
        e for e in events if call.start_ns() <= e.start_ns() < call.end_ns() and "::" in e.name()
    ]
    groups: list[list[Any]] = []
    for event in inside:
        if not groups or event.start_ns() >= groups[-1][0].end_ns():
            groups.append([])
        groups[-1].append(event)
    return (group[0] for group in groups if any(_does_work(event.name()) for event in group))


@functools.cache
def _does_work(name: str) -> bool:
    namespace, _, operator = name.partition("::")
    packet = getattr(torch.ops.aten, operator, None) if namespace == "aten" else None
    if packet is None:
        return True
    return "empty" not in operator and not any(
        getattr(packet, o).is_view for o in packet.overloads()
    )


def _fitted(steps: list[Any], call: Any, call_ns: float) -> list[Event]:
    """Watching slows the steps down, and the Python between them far more.

    So the host's time is neither more than the gaps, nor more than the steps leave of the call.
    """
    busy_ns = sum(step.duration_ns() for step in steps)
    host_ns = min(call.duration_ns() - busy_ns, max(call_ns - busy_ns, 0))
    events: list[Event] = []
    end_ns = 1  # 0 stands for no time at all
    for step in steps:
        start_ns, end_ns = (
            end_ns,
            end_ns + int(step.duration_ns() * (call_ns - host_ns) / max(busy_ns, 1)),
        )
        is_operator = step.name().partition("::")[0] in PYTORCH_NAMESPACES
        events.append(
            {
                "name": step.name().removeprefix(_NATIVE),
                "kind": "operator" if is_operator else "native",
                "start_ns": start_ns,
                "end_ns": end_ns,
            }
        )
    return events
