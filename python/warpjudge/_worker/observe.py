"""Untimed calls of `forward` that are watched through PyTorch's and Python's own hooks."""

import contextlib
import ctypes
import functools
import gc
import itertools
import sys
import threading
from collections.abc import Callable, Iterator
from types import BuiltinFunctionType, FrameType
from typing import Any

import torch
from torch._ops import OpOverload, OpOverloadPacket
from torch.utils._python_dispatch import TorchDispatchMode

Model = Callable[..., object]
Arguments = tuple[object, ...]

_PYTORCH_NAMESPACES = {"aten", "prim", "prims", "profiler", "mkldnn", "quantized"}
_LIBRARY_MODULES = {*sys.stdlib_module_names, "torch", "numpy"}
_OPERATOR_CALLS = (OpOverload.__call__.__code__, OpOverloadPacket.__call__.__code__)


def count_as_own(module: str) -> None:
    """For an extension that happens to be named like a standard module."""
    _LIBRARY_MODULES.discard(module)


def peak_memory_bytes(model: Model, arguments: Arguments, on_gpu: bool) -> int:
    """The most that PyTorch's allocator lends during one call, beyond what it had lent before."""
    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        model(*arguments)
        return torch.cuda.max_memory_allocated() - before
    profile: Any = torch.autograd.profiler.profile
    with profile(profile_memory=True) as recording:
        model(*arguments)
    events = [event for event in recording.kineto_results.events() if event.name() == "[memory]"]
    changes = [event.nbytes() for event in sorted(events, key=lambda event: event.start_ns())]
    return int(max(itertools.accumulate(changes, initial=0)))


def find_own_code(
    model: Model, arguments: Arguments, take_launches: Callable[[], int] | None
) -> str:
    """Whether a call completes any work outside PyTorch's own operators.

    With `take_launches`, which counts GPU kernels since it was last called, only a launch is such
    work. Without it, any call into native code is.
    """
    watcher = _Watcher(take_launches)
    try:
        watcher.watch(model, arguments)
    except Exception:
        return "seen" if watcher.seen else "unobservable"  # it works, but not while watched
    if watcher.seen:
        return "seen"
    return "unobservable" if take_launches is None and _may_call_unseen() else "absent"


class _Watcher(TorchDispatchMode):
    def __init__(self, take_launches: Callable[[], int] | None) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.seen = False
        self._take_launches = take_launches

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # skipping it imports it, which takes seconds

    def watch(self, model: Model, arguments: Arguments) -> None:
        sys.setprofile(self._on_python_event)
        try:
            with self, _reporting_ctypes_calls(self._note_native_call):
                model(*arguments)
        finally:
            sys.setprofile(None)
        self._note_launches()

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Arguments = (), kwargs: dict[str, Any] | None = None
    ) -> object:
        self._note_launches()
        result = func(*args, **(kwargs or {}))
        if not self.seen and self._take_launches and func.namespace in _PYTORCH_NAMESPACES:
            self._take_launches()  # these were the operator's
        return result

    def _note_native_call(self) -> None:
        self.seen |= self._take_launches is None

    def _note_launches(self) -> None:
        if not self.seen and self._take_launches is not None:
            self.seen = self._take_launches() > 0

    def _on_python_event(self, frame: FrameType, event: str, function: object) -> None:
        if event == "c_return" and (_is_own_function(function) or _is_calling_own_operator(frame)):
            self._note_native_call()


def _is_own_function(function: object) -> bool:
    module = function.__module__ if isinstance(function, BuiltinFunctionType) else None
    return isinstance(module, str) and module.partition(".")[0] not in _LIBRARY_MODULES


def _is_calling_own_operator(frame: FrameType) -> bool:
    """The dispatcher never shows an operator that TORCH_LIBRARY registers for every backend."""
    if frame.f_code not in _OPERATOR_CALLS:
        return False
    return str(frame.f_locals["self"]).partition(".")[0] not in _PYTORCH_NAMESPACES


def _may_call_unseen() -> bool:
    """The profiler sees only what this thread's bytecode calls."""
    partials = (item for item in gc.get_objects() if type(item) is functools.partial)
    return (
        threading.active_count() > 1
        or any(name in sys.modules for name in ("numba", "cffi"))
        or any(_is_own_function(partial.func) for partial in partials)
    )


@contextlib.contextmanager
def _reporting_ctypes_calls(report: Callable[[], None]) -> Iterator[None]:
    """Python's profiler misses these, but each foreign function's class is a Python class."""
    base: Any = vars(ctypes)["_CFuncPtr"]

    def call(function: object, *args: object, **kwargs: object) -> object:
        result = base.__call__(function, *args, **kwargs)
        report()
        return result

    classes = [cls for cls in base.__subclasses__() if "__call__" not in vars(cls)]
    for cls in classes:
        cls.__call__ = call
    try:
        yield
    finally:
        for cls in classes:
            del cls.__call__
