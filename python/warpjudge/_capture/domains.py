"""Keeps drawn values where the real ones lie, since a right kernel may fail anywhere else."""

import math

import torch

_REACH = 7  # standard deviations, beyond which nothing is drawn
_MOST_STUDIED = 1 << 20  # elements
_LEAST_ODDS = 100  # against rows being sorted by chance


def bounds_of(tensor: torch.Tensor, sample: torch.Tensor) -> str:
    """A call that keeps a variance positive, and a probability or a cosine below 1, or nothing."""
    least, most = (end.item() for end in tensor.aminmax())
    mean = sample.mean().item()
    reach = _REACH * (sample.std().item() if len(sample) > 1 else abs(mean) / 10)
    is_unit = least >= -1 and most <= 1
    bounds = []
    if least >= 0 or (is_unit and mean - reach < -1):
        bounds.append(f"min={_short(least)}")
    if most <= 0 or (is_unit and mean + reach > 1):
        bounds.append(f"max={_short(most)}")
    return f".clamp({', '.join(bounds)})" if bounds else ""


def with_rows_like(tensor: torch.Tensor, drawn: str) -> str | None:
    """The expression with rows that are sorted, sum to 1 or have length 1, if the tensor's do."""
    width = tensor.shape[-1] if tensor.dim() else 1
    if width == 1:
        return None
    rows = tensor.reshape(-1, width)[: max(1, _MOST_STUDIED // width)].cpu().double()
    rounding = max(2 * torch.finfo(tensor.dtype).eps, 1e-5)
    shape, dtype = tuple(tensor.shape), tensor.dtype
    built = None
    if rows.min() >= 0 and (rows.sum(-1) - 1).abs().max() < rounding:
        spread = rows[rows > 0].log().std().nan_to_num(1).item()
        built = f"(torch.randn({shape}) * {spread:.3g}).softmax(-1).to({dtype})"
    elif len(rows) > 1 and (rows.norm(dim=-1) - 1).abs().max() < rounding:
        built = f"nn.functional.normalize({drawn}, dim=-1)"
    if len(rows) * math.lgamma(width + 1) > math.log(_LEAST_ODDS):
        for sign, order in ((1, ""), (-1, "descending=True")):
            if (steps := sign * rows.diff()).min() >= 0 and steps.any():
                return f"{built or drawn}.sort({order}).values"
    return built


def _short(end: float) -> str:
    """It is not rounded to 1, where a logarithm may be infinite."""
    text = f"{end:.3g}"
    return repr(end) if abs(float(text)) == 1 else text
