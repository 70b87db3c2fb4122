"""Does a call complete any work outside PyTorch's own operators?"""

import contextlib
import ctypes
import functools
import gc
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from types import BuiltinFunctionType, FrameType
from typing import Any

from torch._ops import OpOverload, OpOverloadPacket

from warpjudge._worker.operators import PYTORCH_NAMESPACES, Arguments, Model, OperatorWatch

TakeLaunches = Callable[[bool], int]

_MOST_TIMED_OPERATORS = 2000  # each costs a wait for the trace
_LIBRARY_MODULES = {*sys.stdlib_module_names, "torch", "numpy"}
_OPERATOR_CALLS = (OpOverload.__call__.__code__, OpOverloadPacket.__call__.__code__)


def count_as_own(module: str) -> None:
    """For an extension that happens to be named like a standard module."""
    _LIBRARY_MODULES.discard(module)


def find(model: Model, arguments: Arguments, take_launches: TakeLaunches | None) -> str:
    """With `take_launches` only a launch is such work. Without it, any call into native code is.

    It counts GPU kernels since it was last called, and is told whether they were an operator's.
    """
    watcher = _Watcher(take_launches)
    try:
        watcher.watch(model, arguments)
    except Exception:
        return "seen" if watcher.seen else "unobservable"  # it works, but not while watched
    if watcher.seen:
        return "seen"
    return "unobservable" if take_launches is None and _may_call_unseen() else "absent"


class _Watcher(OperatorWatch):  # type: ignore[no-untyped-call]
    def __init__(self, take_launches: TakeLaunches | None) -> None:
        super().__init__()
        self.seen = False
        self._take_launches = take_launches
        self._operators = 0

    def watch(self, model: Model, arguments: Arguments) -> None:
        sys.setprofile(self._on_python_event)
        try:
            with self, watching_ctypes_calls(self._noting_native_call):
                model(*arguments)
        finally:
            sys.setprofile(None)
        self._note_launches(by_operator=False)

    def on_operator(self, operator: Any, args: Arguments, kwargs: dict[str, Any]) -> object:
        if operator.is_view:
            return operator(*args, **kwargs)
        self._operators += 1
        self._note_launches(by_operator=False)
        result = operator(*args, **kwargs)
        self._note_launches(by_operator=True)
        return result

    @contextlib.contextmanager
    def _noting_native_call(self, _: str) -> Iterator[None]:
        yield
        self._note_native_call()

    def _note_native_call(self) -> None:
        self.seen |= self._take_launches is None

    def _note_launches(self, by_operator: bool) -> None:
        if self._take_launches and not (self.seen and self._operators > _MOST_TIMED_OPERATORS):
            self.seen |= self._take_launches(by_operator) > 0 and not by_operator

    def _on_python_event(self, frame: FrameType, event: str, function: object) -> None:
        if event == "c_return" and (is_own_function(function) or _is_calling_own_operator(frame)):
            self._note_native_call()


def is_own_function(function: object) -> bool:
    module = function.__module__ if isinstance(function, BuiltinFunctionType) else None
    return isinstance(module, str) and module.partition(".")[0] not in _LIBRARY_MODULES


def _is_calling_own_operator(frame: FrameType) -> bool:
    """The dispatcher never shows an operator that TORCH_LIBRARY registers for every backend."""
    if frame.f_code not in _OPERATOR_CALLS:
        return False
    return str(frame.f_locals["self"]).partition(".")[0] not in PYTORCH_NAMESPACES


def _may_call_unseen() -> bool:
    """The profiler sees only what this thread's bytecode calls."""
    partials = (item for item in gc.get_objects() if type(item) is functools.partial)
    return (
        threading.active_count() > 1
        or any(name in sys.modules for name in ("numba", "cffi"))
        or any(is_own_function(partial.func) for partial in partials)
    )


@contextlib.contextmanager
def watching_ctypes_calls(around: Callable[[str], AbstractContextManager[None]]) -> Iterator[None]:
    """Python's profiler misses these, but each foreign function's class is a Python class."""
    base: Any = vars(ctypes)["_CFuncPtr"]

    def call(function: object, *args: object, **kwargs: object) -> object:
        with around(getattr(function, "__name__", "a foreign function")):
            return base.__call__(function, *args, **kwargs)

    classes = [cls for cls in base.__subclasses__() if "__call__" not in vars(cls)]
    for cls in classes:
        cls.__call__ = call
    try:
        yield
    finally:
        for cls in classes:
            del cls.__call__
