"""Gives autotuners the GPU to themselves, since other verdicts' work would sway their choice."""

import contextlib
import functools
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

# For each module, the function that takes the measurements. TileLang takes them on other threads
# and Helion in another process, so for those it is the whole search.
_TUNERS = {
    "triton.testing": "do_bench",
    "torch._inductor.runtime.benchmarking": "InductorBenchmarker.benchmark_gpu",
    "cutlass.testing": "_benchmark_for_autotune",
    "tilelang.autotuner.tuner": "AutoTuner.run",
    "helion.autotuner.base_search": "BaseSearch.autotune",
}
_HELION_BUDGET_S = 20  # a whole search takes many minutes, and a stage has two by default

_request_quiet: Callable[[bool], None] | None = None
_is_quiet = False


def ask_for_quiet_with(request: Callable[[bool], None]) -> None:
    global _request_quiet
    _request_quiet = request
    os.environ.setdefault("HELION_AUTOTUNE_BUDGET_SECONDS", str(_HELION_BUDGET_S))
    sys.meta_path.insert(0, _Finder())


def protect() -> None:
    """For the tuners that were imported before the worker started, or in an unusual way."""
    for name in _TUNERS.keys() & sys.modules.keys() if _request_quiet else ():
        _wrap_tuner(sys.modules[name])


class _Finder:
    """Wraps a tuner as it is imported, since a file may tune before its last line has run."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in _TUNERS else None
        if spec is None or spec.loader is None:
            return None
        run_module = spec.loader.exec_module

        def run_and_wrap(module: ModuleType) -> None:
            run_module(module)
            _wrap_tuner(module)

        vars(spec.loader)["exec_module"] = run_and_wrap
        return spec


def _wrap_tuner(module: ModuleType) -> None:
    class_name, _, name = _TUNERS[module.__name__].rpartition(".")
    owner = getattr(module, class_name, None) if class_name else module
    measure: Any = getattr(owner, name, None)  # another version may lack it
    if measure is None or hasattr(measure, "asks_for_quiet"):
        return

    @functools.wraps(measure)
    def in_quiet(*args: Any, **kwargs: Any) -> object:
        owns_channel = threading.current_thread() is threading.main_thread()
        if _is_quiet or not owns_channel:
            return measure(*args, **kwargs)
        if name == "do_bench":
            (args[0] if args else kwargs["fn"])()  # This compiles, which needs no GPU.
        with _quiet():
            return measure(*args, **kwargs)

    vars(in_quiet)["asks_for_quiet"] = True
    setattr(owner, name, in_quiet)


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    global _is_quiet
    assert _request_quiet is not None
    _request_quiet(True)
    _is_quiet = True
    try:
        yield
    finally:
        _is_quiet = False
        _request_quiet(False)
