"""What is measured: shapes, operations, and the PyTorch expression that each one replaces."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch

from warpjudge import vrank

DTYPES = {
    "fp32": torch.float32,
    "bf16": torch.bfloat16,
    "fp16": torch.float16,
    "fp64": torch.float64,
}


@dataclass(frozen=True)
class Operation:
    """Both sides take (ranks, dim, weights)."""

    ours: Callable
    eager: Callable
    takes_list: bool = False
    in_place: bool = False


def _weighted_sum(x, dim, weights):
    return torch.tensordot(weights, x, ([0], [dim]))


OPERATIONS = {
    "mean": Operation(lambda x, d, w: vrank.mean(x, d), lambda x, d, w: x.mean(d)),
    "sum": Operation(lambda x, d, w: vrank.sum(x, d), lambda x, d, w: x.sum(d)),
    "max": Operation(lambda x, d, w: vrank.max(x, d), lambda x, d, w: x.amax(d)),
    "min": Operation(lambda x, d, w: vrank.min(x, d), lambda x, d, w: x.amin(d)),
    "weighted_sum": Operation(lambda x, d, w: vrank.sum(x, d, weights=w), _weighted_sum),
    "weighted_mean": Operation(
        lambda x, d, w: vrank.mean(x, d, weights=w),
        lambda x, d, w: _weighted_sum(x, d, w) / w.sum(),
    ),
    "list_mean": Operation(
        lambda x, d, w: vrank.mean(x), lambda x, d, w: torch.stack(x).mean(0), takes_list=True
    ),
    "all_reduce": Operation(
        lambda x, d, w: vrank.all_reduce_(x, d, op="mean"),
        lambda x, d, w: x.copy_(x.mean(d, keepdim=True)),
        in_place=True,
    ),
}


@dataclass(frozen=True)
class Case:
    suite: str
    op: str
    dtype: str
    shape: tuple[int, ...]
    dim: int = 0

    @property
    def input_bytes(self) -> int:
        return math.prod(self.shape) * DTYPES[self.dtype].itemsize

    @property
    def output_bytes(self) -> int:
        in_place = OPERATIONS[self.op].in_place
        return self.input_bytes // (1 if in_place else self.shape[self.dim])

    def make_arguments(self, device: str) -> tuple:
        x = torch.randn(self.shape, dtype=DTYPES[self.dtype], device=device)
        weights = torch.rand(self.shape[self.dim], dtype=x.dtype, device=device)
        if OPERATIONS[self.op].takes_list:
            return [rank.clone() for rank in x.unbind(self.dim)], 0, weights
        return x, self.dim, weights


def parse_shape(text: str) -> tuple[tuple[int, ...], int]:
    """Reads "8x2^24+1", or "8192x8x6144:1" for another axis than the first."""

    def size(term: str) -> int:
        power, _, extra = term.partition("+")
        base, _, exponent = power.partition("^")
        return int(base) ** int(exponent or 1) + int(extra or 0)

    sizes, _, dim = text.partition(":")
    return tuple(size(term) for term in sizes.split("x")), int(dim or 0)


def format_shape(shape: tuple[int, ...], dim: int) -> str:
    def term(size: int) -> str:
        exponent = size.bit_length() - 1
        extra = size - (1 << exponent)
        if exponent < 16 or extra > 9:
            return str(size)
        return f"2^{exponent}" + (f"+{extra}" if extra else "")

    return "x".join(map(term, shape)) + (f":{dim}" if dim else "")


_TALL = "1024x4096 2^16x256 2^22x8"
_HEADLINE = {
    "cuda": f"4x768 8x2^16 8x2^20 2x2^26 8x2^24 8x2^24+1 {_TALL}",
    "cpu": f"4x768 8x2^16 8x2^22 64x2^20 {_TALL}",
}
_OTHER_LAYOUTS = (
    "8192x8x6144:1 16x8x6144:1 2^16x2x8:1 3x1000003 17x300000 64x2^18 100x1000 300x50001 "
    "256x640 2^15x32 4096x256 50000x255 2^20x3 32x2048x512:1 4096x4096:1 2^20x8:1 2^24+1"
)
SUITES = ("mean", "operations", "layouts")


def suite_cases(suite: str, device: str, dtypes: list[str]) -> list[Case]:
    if suite == "operations":
        shapes = {op: "4x768 8x2^22 1024x4096" for op in OPERATIONS if op != "mean"}
    else:
        shapes = {"mean": _HEADLINE[device] if suite == "mean" else _OTHER_LAYOUTS}
    return [
        Case(suite, op, dtype, *parse_shape(text))
        for dtype in dtypes
        for op, texts in shapes.items()
        for text in texts.split()
    ]
