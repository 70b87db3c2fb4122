"""One case in, one row of figures out."""

import multiprocessing
import os
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import torch
from cases import OPERATIONS, Case

from warpjudge import vrank

# Below this, the output stays in cache and writing it need not take any time.
FLOOR_COUNTS_OUTPUT_BYTES = 256 << 20


def _compiled(case: Case):
    torch.compiler.reset()
    # Tuning results are not kept: those of precompile() come from a shared GPU.
    options = {"autotune_local_cache": False, "compile_threads": 1}
    return torch.compile(OPERATIONS[case.op].eager, dynamic=False, options=options)


def _compile_once(case: Case, device: str) -> None:
    _compiled(case)(*case.make_arguments(device))


def precompile(cases: list[Case], device: str) -> None:
    """Fills torch.compile's disk cache on all cores."""
    workers = min(len(cases), len(os.sched_getaffinity(0)), 12)
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(partial(_compile_once, device=device), cases))


def _check(case: Case, arguments: tuple) -> None:
    """A fast wrong answer must not get a figure."""
    operation = OPERATIONS[case.op]
    ranks, dim, weights = arguments
    exact = [rank.double() for rank in ranks] if operation.takes_list else ranks.double().clone()
    expected = operation.eager(exact, dim, weights.double())
    error = (operation.ours(*arguments) - expected).norm() / expected.norm()
    if not error <= max(torch.finfo(weights.dtype).eps, 1e-5):
        raise RuntimeError(f"{case} has a relative error of {error:.2g}")


def _scratch_bytes(call) -> int:
    """The GPU memory that a call takes beyond its result."""
    torch.cuda.reset_peak_memory_stats()
    _result = call()
    return torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated()


def measure(case: Case, device: str, timer, with_compile: bool) -> dict:
    operation = OPERATIONS[case.op]
    arguments = case.make_arguments(device)
    _check(case, arguments)
    sides = {"vrank_us": operation.ours, "eager_us": operation.eager}
    if with_compile:
        sides["compiled_us"] = _compiled(case)
    calls = [partial(side, *arguments) for side in sides.values()]
    data = torch.stack(arguments[0]) if operation.takes_list else arguments[0]
    times_us = timer.median_us(calls + timer.plain_reads(data))

    floor_us = min(times_us[len(calls) :])
    if case.input_bytes >= FLOOR_COUNTS_OUTPUT_BYTES:
        floor_us *= 1 + case.output_bytes / case.input_bytes
    return {
        **vars(case),
        "input_bytes": case.input_bytes,
        "compiled_us": None,
        **dict(zip(sides, times_us, strict=False)),
        "floor_us": floor_us,
        "scratch_bytes": _scratch_bytes(calls[0]) if device == "cuda" else None,
    }


def measure_host_time(device: str) -> dict:
    """The time that a call at 4x16x48 takes out of a Python loop."""
    x = torch.randn(4, 16, 48, device=device)

    def loop_us(call) -> float:
        call().cpu()  # Drains the queue, which is deeper than one loop.
        start = time.perf_counter()
        for _ in range(500):
            call()
        return (time.perf_counter() - start) / 500 * 1e6

    rounds = [(loop_us(lambda: vrank.mean(x, 0)), loop_us(lambda: x.mean(0))) for _ in range(21)]
    ours, eager = (statistics.median(side) for side in zip(*rounds, strict=True))
    return {"vrank_us": ours, "eager_us": eager}
