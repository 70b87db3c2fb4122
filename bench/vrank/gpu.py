"""Device time from CUPTI with a cold L2, and the floor under it."""

import statistics
import warnings
from collections.abc import Callable
from functools import partial

import torch
import triton
import triton.language as tl
from torch.autograd import DeviceType
from torch.profiler import ProfilerActivity, profile

warnings.filterwarnings("ignore", message=".*Profiler clears events")

# Functions take turns, in bursts, so that each is timed with its own code in the instruction cache.
ROUNDS = 3
BURST_CALLS = 15
BRIEF_CALLS = 7
FLUSH_BYTES = 128 << 20
# (words in a block, warps). The floor is the best of them.
READ_SHAPES = [(512, 4), (2048, 4), (4096, 8), (4096, 16), (8192, 16)]


@triton.jit
def _read(words, count, sink, block: tl.constexpr):
    index = tl.program_id(0) * block + tl.arange(0, block)
    values = tl.load(words + index, mask=index < count, other=0)
    # A store that never happens keeps the loads alive. The pattern is a NaN in every dtype.
    tl.store(sink + tl.arange(0, block), values, mask=values == 0x7FFFFFFF)


@triton.jit
def _flush_l2(words, count, sink):
    _read(words, count, sink, 2048)


class Timer:
    def __init__(self) -> None:
        self._flush = torch.ones(FLUSH_BYTES // 4, dtype=torch.int32, device="cuda")
        self._sink = torch.empty(8192, dtype=torch.int32, device="cuda")
        self.hardware = torch.cuda.get_device_name()

    def plain_reads(self, x: torch.Tensor) -> list[Callable]:
        """Ways to read the input and do nothing else. They skip at most 63 bytes at its end."""
        data = x.view(-1).view(torch.uint8)
        words = data[: len(data) // 64 * 64].view(torch.int32)
        return [
            partial(
                _read[(triton.cdiv(len(words), block),)],
                *(words, len(words), self._sink, block),
                num_warps=warps,
            )
            for block, warps in READ_SHAPES
        ]

    def brief_us(self, functions: list[Callable]) -> list[float]:
        return self.median_us(functions, rounds=1, burst_calls=BRIEF_CALLS)

    def median_us(
        self, functions: list[Callable], rounds: int = ROUNDS, burst_calls: int = BURST_CALLS
    ) -> list[float]:
        """For each function, the median over its calls of the time in kernels, copies and fills."""
        flush = partial(
            _flush_l2[(len(self._flush) // 2048,)], self._flush, len(self._flush), self._sink
        )
        for function in [flush, *functions]:
            function()
        torch.cuda.synchronize()
        schedule = [i for i in range(len(functions)) for _ in range(burst_calls)] * rounds
        with profile(activities=[ProfilerActivity.CUDA]) as profiler:
            for index in schedule:
                flush()
                functions[index]()
            torch.cuda.synchronize()

        calls_ns = []
        for event in sorted(profiler.profiler.kineto_results.events(), key=lambda e: e.start_ns()):
            if event.device_type() != DeviceType.CUDA:
                continue
            if "_flush_l2" in event.name():
                calls_ns.append(0)
            else:
                calls_ns[-1] += event.duration_ns()
        if len(calls_ns) != len(schedule) or not all(calls_ns):
            raise RuntimeError("CUPTI lost records, so these timings cannot be trusted")
        calls = list(zip(schedule, calls_ns, strict=True))
        return [
            statistics.median(ns for index, ns in calls if index == i) / 1000
            for i in range(len(functions))
        ]
