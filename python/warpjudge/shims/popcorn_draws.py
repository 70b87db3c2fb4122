"""The random sizes and tensors from which PopcornBench inputs are built.

Draws name their device and dtype so that torch's defaults cannot change what a seed gives.
"""

import math
import os

import torch

_MODES = ("large_band", "awkward", "wide")

_SEQUENCE_NAMES = frozenset(
    {
        "seq_len",
        "sequence_length",
        "max_seq_len",
        "max_len",
        "length",
        "time_steps",
        "num_tokens",
        "context_length",
        "S_MAX",
    }
)
_BATCH_NAMES = frozenset({"batch_size", "batch", "B", "bs"})
_MATRIX_NAMES = frozenset({"M", "N", "K"})
_GRAPH_NAMES = frozenset({"num_nodes", "num_edges", "num_vertices"})
_CHANNEL_NAMES = frozenset(
    {"in_channels", "out_channels", "channels", "hidden_dim", "d_model", "dim"}
)


def random_values(*shape: int) -> torch.Tensor:
    """Standard normal float32 values."""
    return torch.randn(shape, dtype=torch.float32, device="cpu")


def random_indices(count: int, stop: int, *, start: int = 0) -> torch.Tensor:
    """`count` int32 values, uniform over [start, stop)."""
    return torch.randint(start, stop, (count,), dtype=torch.int32, device="cpu")


def offsets_of(lengths: torch.Tensor) -> torch.Tensor:
    """The int32 start of each segment, followed by the end of the last."""
    return torch.cat([lengths.new_zeros(1), lengths]).cumsum(0, dtype=torch.int32)


def trial_int(low: int, high: int) -> int:
    """A uniform integer from `low` to `high`, both included."""
    if low > high:
        raise ValueError(f"trial_int needs low <= high, got {low} and {high}")
    return int(torch.randint(low, high + 1, (1,), dtype=torch.int64, device="cpu"))


def jitter_int(
    default: int,
    *,
    min_ratio: float = 0.85,
    max_ratio: float = 1.15,
    minimum: int = 1,
    align: int = 1,
) -> int:
    """A random size near `default`. Rounding down to `align` may undercut ratio and minimum."""
    require_at_least(1, align=align)
    if not (0 <= min_ratio < math.inf and 0 <= max_ratio < math.inf):
        raise ValueError(
            f"size ratios must be finite and non-negative, got {min_ratio} and {max_ratio}"
        )
    low = max(minimum, int(default * min_ratio))
    size = trial_int(low, max(low, int(default * max_ratio)))
    return size if align == 1 else max(align, size - size % align)


def sample_input_mode(
    *,
    p_large_band: float | None = None,
    p_awkward: float | None = None,
    p_wide: float | None = None,
) -> str:
    """Choose how `trial_dim` sizes one trial. The weights need not sum to one."""
    large_band = _setting(p_large_band, "POPCORN2_P_LARGE_BAND", 0.60)
    awkward = _setting(p_awkward, "POPCORN2_P_AWKWARD", 0.30)
    wide = _setting(p_wide, "POPCORN2_P_WIDE", 0.10)
    total = large_band + awkward + wide
    if min(large_band, awkward, wide) < 0 or not 0 < total < math.inf:
        raise ValueError(
            "input mode weights (p_* or POPCORN2_P_*) must be finite, non-negative and not all "
            f"zero, got large_band={large_band}, awkward={awkward}, wide={wide}"
        )
    draw = float(torch.rand((), dtype=torch.float32, device="cpu"))
    if draw < large_band / total:
        return "large_band"
    return "awkward" if draw < (large_band + awkward) / total else "wide"


def trial_dim(
    center: int,
    name: str = "",
    *,
    mode: str | None = None,
    min_ratio: float | None = None,
    max_ratio: float | None = None,
    minimum: int = 1,
    align: int = 1,
    pair_attention: bool = False,
) -> int:
    """The size of dimension `name` in one trial; without a mode, one is sampled first.

    The ratios apply to "large_band" only. "awkward" draws nothing and ignores `minimum` and
    `align`: its purpose is to break alignment.
    """
    if mode is None:
        mode = sample_input_mode()
    if mode not in _MODES:
        raise ValueError(f"unknown input mode {mode!r}, expected one of {', '.join(_MODES)}")
    if mode == "awkward":
        return _awkward_size(center, name, pair_attention)
    if mode == "wide":
        low = _environment_number("POPCORN2_JITTER_WIDE_MIN", 0.80)
        high = _environment_number("POPCORN2_JITTER_WIDE_MAX", 1.20)
    else:
        low = _setting(min_ratio, "POPCORN2_JITTER_MIN", 0.90)
        high = _setting(max_ratio, "POPCORN2_JITTER_MAX", 1.10)
    return jitter_int(center, min_ratio=low, max_ratio=high, minimum=minimum, align=align)


def generator_dim(center: int, name: str, mode: str | None, *, align: int = 1) -> int:
    """A size for a generator that serves both `popcorn` (no mode) and `popcorn2` problems."""
    if mode is None:
        return jitter_int(center, align=align)
    return trial_dim(center, name, mode=mode, align=align)


def require_at_least(least: int, **arguments: int) -> None:
    for name, value in arguments.items():
        if value < least:
            raise ValueError(f"{name} must be at least {least}, got {value}")


def _awkward_size(size: int, name: str, pair_attention: bool) -> int:
    """A nearby size that tiles badly. The caps come last, so they can shrink it."""
    if size < 2:
        return size
    is_even = size % 2 == 0
    next_odd = size + (1 if is_even else 2)
    if name in _SEQUENCE_NAMES:
        return min(next_odd, 65 if pair_attention else 65536)
    if name in _BATCH_NAMES:
        return min(next_odd, 64)
    if name in _MATRIX_NAMES:
        return min(next_odd, 8192)
    if name in _GRAPH_NAMES:
        return min(size + (1 if is_even else 3), 6144)
    if name in _CHANNEL_NAMES and size >= 32:
        return min(size + (8 if size % 16 == 0 else 7), 512)
    return size


def _setting(argument: float | None, variable: str, default: float) -> float:
    return _environment_number(variable, default) if argument is None else argument


def _environment_number(variable: str, default: float) -> float:
    text = os.environ.get(variable, "").strip()
    if not text:
        return default
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise ValueError(f"{variable} must be a finite, non-negative number, got {text!r}")
    return value
