"""Times a model, and each call within it apart from the calls that it makes."""

import bisect
import dataclasses
import gc
import itertools
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch import nn

from warpjudge._capture import CaptureError
from warpjudge._capture.calls import Call, Forward, wrapping
from warpjudge._capture.example import Example

Mark = tuple[int | None, int]  # a module's id as its call starts or None as one ends, and when

_FEWEST_RUNS = 3
_MOST_RUNS = 200
_MOST_PROFILED_RUNS = 7  # reading a profile takes far longer than the run
_SPAN = "warpjudge::"
_Span: Any = torch._C._profiler._RecordFunctionFast


@dataclasses.dataclass
class Times:
    """Medians over the runs. On a GPU all but `call_us` are the time of kernels and copies."""

    model_us: float  # from runs in which no module is watched
    call_us: float  # from the call until the device is done
    own_us: list[float]  # for each call
    waiting_share: float = 0  # of the time, for a core that other work held


def measure(example: Example, calls: list[Call], budget_s: float) -> Times:
    gc.collect()
    gc.disable()  # a collection would be charged to whichever module it falls in
    try:
        timer = _time_on_gpu if example.device.type == "cuda" else _time_on_cpu
        return timer(example, calls, budget_s)
    finally:
        gc.enable()


def _rounds(budget_s: float, most: int) -> Iterator[None]:
    end = time.perf_counter() + budget_s
    for done in range(most):
        if done >= _FEWEST_RUNS and time.perf_counter() > end:
            return
        yield


def _call_us(example: Example) -> float:
    arguments = example.fresh_arguments()
    example.wait()
    start = time.perf_counter_ns()
    _output = example.run(arguments)  # it is freed after the clock is read
    example.wait()
    return (time.perf_counter_ns() - start) / 1e3


def _medians(runs: list[tuple[list[int], list[float]]], calls: list[Call]) -> list[float]:
    order = [id(call.module) for call in calls]
    alike = [own_us for called, own_us in runs if called == order]
    if not alike:
        raise CaptureError("it calls other modules each time that it runs on the same arguments")
    return [max(statistics.median(times), 0.0) for times in zip(*alike, strict=True)]


def _time_on_cpu(example: Example, calls: list[Call], budget_s: float) -> Times:
    """Plain and watched runs take turns, so that both meet the same load."""
    marks: list[Mark] = []
    wrap = _marking(marks)
    mark_ns = _cost_of_a_mark_ns(example.model)
    plain, watched = [], []
    began_ns, waited_ns = time.perf_counter_ns(), _wait_for_a_core_ns()
    for _ in _rounds(budget_s, _MOST_RUNS):
        plain.append(_call_us(example))
        marks.clear()
        with wrapping(example.model, wrap):
            _call_us(example)
        called, owners = owners_after(marks)
        own_us = [0.0] * len(called)
        for owner, (_, start), (_, end) in zip(owners, marks, marks[1:], strict=False):
            if owner is not None:
                own_us[owner] += (end - start - mark_ns) / 1e3
        watched.append((called, own_us))
    waiting_share = (_wait_for_a_core_ns() - waited_ns) / (time.perf_counter_ns() - began_ns)
    model_us = statistics.median(plain)
    return Times(model_us, model_us, _medians(watched, calls), waiting_share)


def _wait_for_a_core_ns() -> int:
    """0 where the kernel does not say."""
    try:
        return int(Path("/proc/thread-self/schedstat").read_text().split()[1])
    except OSError:
        return 0


def _marking(marks: list[Mark]) -> Callable[[nn.Module, Forward], Forward]:
    note, now = marks.append, time.perf_counter_ns

    def wrap(module: nn.Module, forward: Forward) -> Forward:
        key = id(module)

        def marked(*args: Any, **kwargs: Any) -> Any:
            note((key, now()))
            try:
                return forward(*args, **kwargs)
            finally:
                note((None, now()))

        return marked

    return wrap


def _cost_of_a_mark_ns(module: nn.Module) -> float:
    marks: list[Mark] = []
    marked = _marking(marks)(module, lambda _: None)
    for _ in range(500):
        marked(None)
    starts = [when for _, when in marks[::2]]
    return statistics.median(b - a for a, b in itertools.pairwise(starts)) / 2


def owners_after(marks: list[Mark]) -> tuple[list[int], list[int | None]]:
    """The module of each call, and the place of the innermost call that is open after each mark."""
    called: list[int] = []
    open_calls: list[int] = []
    owners: list[int | None] = []
    for key, _ in marks:
        if key is None:
            open_calls.pop()
        else:
            open_calls.append(len(called))
            called.append(key)
        owners.append(open_calls[-1] if open_calls else None)
    return called, owners


def _time_on_gpu(example: Example, calls: list[Call], budget_s: float) -> Times:
    # The profiler slows every later launch, so the clock comes first.
    call_us = statistics.median(_call_us(example) for _ in _rounds(budget_s / 2, _MOST_RUNS))
    plain, watched = [], []
    for _ in _rounds(budget_s / 2, _MOST_PROFILED_RUNS):
        plain.append(sum(event.duration_ns() for event in _device_work(profile(example))) / 1e3)
        with wrapping(example.model, with_span):
            watched.append(device_time_by_call(profile(example)))
    if not statistics.median(plain):
        raise CaptureError("PyTorch's profiler saw no work of it on the GPU")
    return Times(statistics.median(plain), call_us, _medians(watched, calls))


def with_span(module: nn.Module, forward: Forward) -> Forward:
    """A kernel that no operator launches, such as Triton's, is linked to the span itself."""
    name = f"{_SPAN}{id(module)}"

    def spanned(*args: Any, **kwargs: Any) -> Any:
        with _Span(name):
            return forward(*args, **kwargs)

    return spanned


def profile(example: Example) -> list[Any]:
    arguments = example.fresh_arguments()
    on_gpu = example.device.type == "cuda"
    profiler: Any = torch.autograd.profiler.profile
    example.wait()
    with profiler(use_device="cuda" if on_gpu else None, use_kineto=True) as recording:
        example.run(arguments)
        example.wait()
    return list(recording.kineto_results.events())


def _device_work(events: Iterable[Any]) -> Iterator[Any]:
    on_device = torch._C._autograd.DeviceType.CUDA
    return (e for e in events if e.device_type() == on_device and not e.is_user_annotation())


def device_time_by_call(events: list[Any]) -> tuple[list[int], list[float]]:
    """Each kernel goes to the call that was innermost when the operator that launched it began."""
    on_host = torch._C._autograd.DeviceType.CPU
    operators = [e for e in events if e.device_type() == on_host and not e.linked_correlation_id()]
    spans = [event for event in operators if event.name().startswith(_SPAN)]
    marks: list[Mark] = [(None, span.end_ns()) for span in spans]
    marks += [(int(span.name().removeprefix(_SPAN)), span.start_ns()) for span in spans]
    marks.sort(key=lambda mark: mark[1])
    called, owners = owners_after(marks)
    moments = [when for _, when in marks]
    # Calls of CUDA outside every span are unlinked too, and count their ids on their own.
    owner_of = {
        operator.correlation_id(): owner
        for operator in operators
        if (owner := owners[bisect.bisect_right(moments, operator.start_ns()) - 1]) is not None
    }
    own_us = [0.0] * len(called)
    for event in _device_work(events):
        if (owner := owner_of.get(event.linked_correlation_id())) is not None:
            own_us[owner] += event.duration_ns() / 1e3
    return called, own_us
