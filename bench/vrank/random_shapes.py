"""The mean over shapes drawn at random, against two targets: PyTorch's time and a plain read's."""

import math
import random
from collections.abc import Iterator
from functools import partial
from statistics import geometric_mean

import torch
from cases import DTYPES, Case

from warpjudge import vrank
from warpjudge.vrank import _native

MOST_RANKS = 100_000
LEAST_BYTES = 32 << 10
MOST_BYTES = {"cuda": 1 << 30, "cpu": 256 << 20}
# Smaller inputs are timed mostly by fixed costs, so only larger ones are held to a plain read.
LARGE_BYTES = 64 << 20
MOST_TIME_OVER_READ = 1.15
CHECK_SLAB_ELEMENTS = 1 << 21

HEADER = (
    f"{'dtype':<6}{'shape':<15}{'MiB':>8}  {'route':<10}"
    f"{'vrank µs':>10}{'eager':>10}{'read':>10}{'x eager':>9}{'/ read':>8}{'/ traffic':>10}"
)


def draw_cases(count: int, seed: int, device: str, dtypes: list[str]) -> list[Case]:
    """Widths alternate between odd and even, and each such pair takes the next dtype."""
    rng = random.Random(seed)

    def log_uniform(least: int, most: int) -> int:
        return round(math.exp(rng.uniform(math.log(least), math.log(most))))

    cases = []
    for index in range(count):
        dtype = dtypes[index // 2 % len(dtypes)]
        ranks = log_uniform(2, MOST_RANKS)
        column_bytes = ranks * DTYPES[dtype].itemsize
        width = log_uniform(max(LEAST_BYTES, 2 * column_bytes), MOST_BYTES[device]) // column_bytes
        if width % 2 == index % 2:
            width -= 1
        cases.append(Case("random", "mean", dtype, (ranks, width)))
    return cases


def _check(x: torch.Tensor) -> None:
    """Allows each element one rounding to its type, and a few in the accumulator."""
    slabs = x.split(max(1, CHECK_SLAB_ELEMENTS // x.shape[1]))
    expected = sum(slab.sum(0, dtype=torch.float64) for slab in slabs) / len(x)
    bound = torch.finfo(x.dtype).eps * expected.abs() + 8 * torch.finfo(torch.float32).eps
    if not ((vrank.mean(x) - expected).abs() <= bound).all():
        raise RuntimeError(f"the mean of {tuple(x.shape)} in {x.dtype} is wrong")


def measure(cases: list[Case], device: str, timer) -> Iterator[dict]:
    """Inputs are cut from one buffer for each dtype, as filling them would outlast timing them."""
    elements = {
        dtype: max(math.prod(case.shape) for case in cases if case.dtype == dtype)
        for dtype in dict.fromkeys(case.dtype for case in cases)
    }
    buffers = {d: torch.randn(n, dtype=DTYPES[d], device=device) for d, n in elements.items()}
    multiprocessors = 0
    if device == "cuda":
        multiprocessors = torch.cuda.get_device_properties().multi_processor_count
    for case in cases:
        x = buffers[case.dtype][: math.prod(case.shape)].view(case.shape)
        _check(x)
        calls = [partial(vrank.mean, x), partial(x.mean, 0), *timer.plain_reads(x)]
        vrank_us, eager_us, *reads_us = timer.brief_us(calls)
        yield {
            **vars(case),
            "input_bytes": case.input_bytes,
            "route": _native.matrix_route(*case.shape, x.itemsize, multiprocessors),
            "vrank_us": vrank_us,
            "eager_us": eager_us,
            "read_us": min(reads_us),
            # The output's bytes too, at the speed of the read.
            "traffic_us": min(reads_us) * (1 + case.output_bytes / case.input_bytes),
        }


def format_row(row: dict) -> str:
    ours = row["vrank_us"]
    return (
        f"{row['dtype']:<6}{'x'.join(map(str, row['shape'])):<15}"
        f"{row['input_bytes'] / 2**20:>8.2f}  {row['route']:<10}"
        f"{ours:>10.2f}{row['eager_us']:>10.2f}{row['read_us']:>10.2f}"
        f"{row['eager_us'] / ours:>9.2f}{ours / row['read_us']:>8.2f}"
        f"{ours / row['traffic_us']:>10.2f}"
    )


def summarise(rows: list[dict]) -> dict:
    """Both targets are met where "slower_than_eager" and "large_beyond_read_target" are 0."""
    speedups = [row["eager_us"] / row["vrank_us"] for row in rows]
    large = [row for row in rows if row["input_bytes"] >= LARGE_BYTES]
    summary = {
        "shapes": len(rows),
        "slower_than_eager": sum(speedup < 1 for speedup in speedups),
        "least_speedup_over_eager": min(speedups),
        "speedup_over_eager": geometric_mean(speedups),
        "large_shapes": len(large),
    }
    for floor in ("read", "traffic"):
        if ratios := [row["vrank_us"] / row[f"{floor}_us"] for row in large]:
            summary[f"large_beyond_{floor}_target"] = sum(r > MOST_TIME_OVER_READ for r in ratios)
            summary[f"large_most_time_over_{floor}"] = max(ratios)
    return summary
