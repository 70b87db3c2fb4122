"""Watches a problem draw its inputs, to steer its whole numbers and to learn which are free."""

import contextlib
import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from warpjudge._worker.operators import StorageNotes, tensors_in
from warpjudge._worker.structure import Structure

_DRAWING = {"rand", "randn", "randint", "rand_like", "randn_like", "randint_like", "randperm"}
_LOOKING = {"__get__", "__len__", "size", "dim", "numel", "is_floating_point", "is_contiguous"}
# These treat every element alike, so elements that were exchangeable stay so.
_ELEMENTWISE_NAMES = """
    to cpu cuda type float double half bfloat16 long int short char byte bool clone contiguous view
    reshape flatten unsqueeze squeeze add sub rsub mul div truediv floordiv mod neg abs sign round
    clamp lt le gt ge eq ne and or xor invert lshift rshift radd rmul where masked_fill
"""
_ELEMENTWISE = set(_ELEMENTWISE_NAMES.split())
_KINDS_OF_EDGE = 6
_LAST_AT_LARGEST = -1


@dataclass(eq=False)
class _Draw:
    is_permutation: bool
    is_tied: bool = False  # something else was computed from it


class Draws(TorchFunctionMode):
    """With `edges`, whole numbers land on the ends of their range and around multiples of powers
    of two. Whatever the problem derives from them, such as offsets or masks, stays consistent."""

    def __init__(self, edges: int | None) -> None:
        self.has_whole_numbers = False
        self.structure = Structure()
        self._edges = edges
        self._origins = StorageNotes[set[_Draw]]()

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        python_draw, numpy_draw = random.randint, np.random.randint

        def from_python(a: int, b: int) -> int:
            return int(self._steered(torch.tensor(python_draw(a, b)), a, b + 1))

        def from_numpy(low: Any, high: Any = None, *rest: Any, **named: Any) -> Any:
            drawn = numpy_draw(low, high, *rest, **named)
            bounds = (0, low) if high is None else (low, high)
            if not all(isinstance(bound, int) for bound in bounds):
                return drawn
            steered = self._steered(torch.as_tensor(drawn), *bounds)
            return steered.numpy() if isinstance(drawn, np.ndarray) else type(drawn)(steered)

        vars(random)["randint"], vars(np.random)["randint"] = from_python, from_numpy
        try:
            with self:
                yield
        finally:
            vars(random)["randint"], vars(np.random)["randint"] = python_draw, numpy_draw

    def freedom_of(self, inputs: object) -> list[str]:
        """For each tensor: may its elements be put in another `order`, or even be `repeated`?"""
        origins = [self._origin_of(tensor) for tensor in tensors_in(inputs)]
        every_draw = [draw for draws in origins for draw in draws]

        def freedom(draws: set[_Draw]) -> str:
            if not draws or any(draw.is_tied or every_draw.count(draw) > 1 for draw in draws):
                return "none"
            return "order" if any(draw.is_permutation for draw in draws) else "repeats"

        return [freedom(draws) for draws in origins]

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> object:
        kwargs = kwargs or {}
        result = func(*args, **kwargs)
        name = getattr(func, "__name__", "")
        if name == "randint" and not tensors_in(args, kwargs):
            bounds = [*args, kwargs.get("low"), kwargs.get("high")]
            *low, high = (bound for bound in bounds if isinstance(bound, int | np.integer))
            result = self._steered(result, int(sum(low)), int(high))
        written = args[0] if name == "__setitem__" else result
        self.structure.follow(name, args, kwargs, written)
        if name in _DRAWING:
            self._origins.put(result, {_Draw(name == "randperm")})
        elif name not in _LOOKING or isinstance(result, torch.Tensor):
            self._follow(name, args, kwargs, written)
        return result

    def _follow(self, name: str, args: tuple[Any, ...], kwargs: Any, result: Any) -> None:
        operands = tensors_in(args, kwargs)
        origins = [self._origin_of(tensor) for tensor in operands]
        if not any(origins):
            return
        is_masking = name == "__setitem__" and getattr(args[1], "dtype", None) == torch.bool
        is_elementwise = (
            (is_masking or name.strip("_") in _ELEMENTWISE)
            and isinstance(result, torch.Tensor)
            and all(
                tensor.numel() == result.numel() and origin
                for tensor, origin in zip(operands, origins, strict=True)
            )
            and not any(isinstance(leaf, np.ndarray) for leaf in tree_leaves(args))
        )
        if is_elementwise:
            self._origins.put(result, set().union(*origins))
        else:
            for draw in set().union(*origins):
                draw.is_tied = True

    def _origin_of(self, tensor: torch.Tensor) -> set[_Draw]:
        return self._origins.get(tensor) or set()

    def _steered(self, drawn: torch.Tensor, low: int, high: int) -> torch.Tensor:
        self.has_whole_numbers = True
        if self._edges is None or high >= 1 << 62 or drawn.numel() >= 1 << 24:
            return drawn
        if self._edges == _LAST_AT_LARGEST:
            if drawn.dim() > 0:  # A lone number is often a size, which moves the end with it.
                drawn[(-1,) * drawn.dim()] = high - 1
            return drawn
        self._edges += 1
        values = drawn.long()
        places = torch.arange(values.numel(), device=values.device).view(values.shape)
        kinds = (places + self._edges) % _KINDS_OF_EDGE
        # The largest power of two up to 256 that leaves a multiple of itself in the range.
        steps = (1 << power for power in range(8, 0, -1))
        step = next((size for size in steps if (high - 1) // size * size >= max(low, 1)), 1)
        multiple = (values // step * step).clamp(min=-(-max(low, 1) // step) * step)
        edges = (torch.full_like(values, low), multiple, torch.full_like(values, high - 1))
        choices = torch.stack([*edges, multiple + 1, values, multiple - 1])
        return choices.gather(0, kinds[None])[0].clamp(low, high - 1).to(drawn.dtype)
