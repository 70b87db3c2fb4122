"""Gives Triton's autotuner the GPU to itself, since other verdicts' work would sway its choice."""

import functools
import sys
import threading
from collections.abc import Callable
from typing import Any

_request_quiet: Callable[[bool], None] | None = None


def ask_for_quiet_with(request: Callable[[bool], None]) -> None:
    global _request_quiet
    _request_quiet = request


def protect() -> None:
    """For after a file has run, which may have imported Triton."""
    testing: Any = sys.modules.get("triton.testing")
    request_quiet = _request_quiet
    if request_quiet is None or testing is None or hasattr(testing.do_bench, "__wrapped__"):
        return
    do_bench = testing.do_bench

    @functools.wraps(do_bench)
    def in_quiet(fn: Callable[[], object], *args: object, **kwargs: object) -> object:
        if threading.current_thread() is not threading.main_thread():  # which owns the channel
            return do_bench(fn, *args, **kwargs)
        fn()  # This compiles, which needs no GPU.
        request_quiet(True)
        try:
            return do_bench(fn, *args, **kwargs)
        finally:
            request_quiet(False)

    testing.do_bench = in_quiet
