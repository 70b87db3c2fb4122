"""Wall time on the CPU, with whatever the caches hold from the call before."""

import statistics
import time
from collections.abc import Callable
from pathlib import Path

import torch

ROUNDS = 5
BURST_S = 0.01
BRIEF_ROUNDS = 7
BRIEF_BURST_S = 0.002


def _calls_us(function: Callable, seconds: float) -> list[float]:
    calls_us = []
    end = time.perf_counter() + seconds
    while (start := time.perf_counter()) < end or not calls_us:
        function()
        calls_us.append((time.perf_counter() - start) * 1e6)
    return calls_us


def _burst_us(function: Callable) -> float:
    function()
    return statistics.median(_calls_us(function, BURST_S))


class Timer:
    def __init__(self) -> None:
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        model = next(
            (line.split(": ")[1] for line in lines if line.startswith("model name")), "CPU"
        )
        capability = torch.backends.cpu.get_cpu_capability()
        self.hardware = f"{model}, {capability}, {torch.get_num_threads()} threads"

    def plain_reads(self, x: torch.Tensor) -> list[Callable]:
        """PyTorch's sum of everything as float32 is a threaded, vectorised read."""
        data = x.view(-1).view(torch.uint8)
        return [data[: len(data) // 4 * 4].view(torch.float32).sum]

    def median_us(self, functions: list[Callable]) -> list[float]:
        """The functions take turns, so that a slow spell of the machine hits them all."""
        rounds = [[_burst_us(function) for function in functions] for _ in range(ROUNDS)]
        return [statistics.median(bursts) for bursts in zip(*rounds, strict=True)]

    def brief_us(self, functions: list[Callable]) -> list[float]:
        """The fastest call of each function, which other work on the machine disturbs least."""
        rounds = [
            [min(_calls_us(function, BRIEF_BURST_S)) for function in functions]
            for _ in range(BRIEF_ROUNDS)
        ]
        return [min(bursts) for bursts in zip(*rounds, strict=True)]
