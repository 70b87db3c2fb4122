from collections.abc import Sequence
from typing import Any

from torch import Tensor

built_with_cuda: bool

def reduce(
    op: str,
    ranks: Tensor | Sequence[Tensor],
    dim: int,
    weights: Tensor | None,
    out: Tensor | None,
    in_place: bool,
    is_dispatched: bool,
    /,
) -> Any:
    """The result, or NotImplemented if the call must go through PyTorch's dispatcher."""

def matrix_route(ranks: int, columns: int, element_bytes: int, multiprocessors: int, /) -> str:
    """The route of a contiguous matrix's mean over dim 0. No multiprocessors means a CPU."""

def refuse_overlapping_ranks(ranks: list[Tensor], /) -> None: ...
def refuse_overlapping_out(out: list[Tensor], inputs: list[Tensor], /) -> None: ...
