"""Follows one call of the reference, to learn how narrow each of its values may be."""

import collections
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from warpjudge._worker import arithmetic, operators
from warpjudge._worker.arithmetic import ROUNDING, Kind
from warpjudge._worker.choices import Choices
from warpjudge._worker.operators import Arguments, Model

# The operator's name, how many of that name came before it, and which of its results this is.
Key = tuple[str, int, int]

# A kernel may do the last few steps in the type that it returns. Nobody sums a long loop that way.
_MOST_NARROW_STEPS = 8


class CountingMode(TorchDispatchMode):
    """Numbers the operators of a call, so that another run of it finds the same ones."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._counts: collections.Counter[str] = collections.Counter()

    def on_operator(
        self, operator: Any, args: Arguments, kwargs: dict[str, Any], number: int
    ) -> object:
        raise NotImplementedError

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # skipping it imports it, which takes seconds

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Arguments = (), kwargs: dict[str, Any] | None = None
    ) -> object:
        kwargs = kwargs or {}
        if (parts := operators.taken_apart(self, func, args, kwargs)) is not NotImplemented:
            return parts
        name = arithmetic.name_of(func)
        if name in arithmetic.IN_STEPS and not kwargs:
            with self:
                return arithmetic.IN_STEPS[name](*args)
        if func.is_view and name != "lift_fresh":  # by which numbers come in from Python or numpy
            return func(*args, **kwargs)
        self._counts[name] += 1
        return self.on_operator(func, args, kwargs, self._counts[name])


@dataclass(eq=False)
class Value:
    """One result of one operator."""

    sources: list["Value"] = field(default_factory=list)
    rounding: float = 0  # of the narrowest type that a kernel may hold it in; 0 if it is exact
    needs_wide_sources: bool = False
    takes_indices: bool = False
    takes_angles: bool = False
    is_pointwise: bool = False
    follows_inputs: bool = True
    unwritten: bool = False  # in part, at least
    is_used: bool = False
    is_output: bool = False
    is_index: bool = False
    is_angle: bool = False  # or a step on the way to one
    extremes: tuple[torch.Tensor, torch.Tensor] | None = None  # of whole numbers made of fractions


class Dataflow(CountingMode):  # type: ignore[no-untyped-call]
    def __init__(self, model: Model, arguments: Arguments, allows_tf32: bool) -> None:
        super().__init__()
        self.values: dict[Key, Value] = {}
        self.choices = Choices(arguments)
        self.narrow_type: torch.dtype | None = None  # the least exact 16-bit type that it reads
        self.leaves_unwritten = False
        self.is_opaque = False  # code that is no operator has computed some of the output
        self._allows_tf32 = allows_tf32
        self._latest: dict[int, Value] = {}
        self._is_narrow = False
        with self:
            output = model(*arguments)
        self._note_outputs(output, arguments)
        self._widen_rounding()

    def summary(self) -> dict[str, object]:
        return {
            "coarsest_rounding": max((v.rounding for v in self.values.values()), default=0.0),
            "is_narrow": self._is_narrow,
            "leaves_unwritten": self.leaves_unwritten,
            "is_opaque": self.is_opaque,
            "has_choices": bool(self.choices),
        }

    def rounding_of(self, tensor: torch.Tensor) -> float:
        if self._allows_tf32 and tensor.dtype == torch.float32:
            return ROUNDING[torch.float16]
        return ROUNDING.get(tensor.dtype, 0)

    def on_operator(
        self, operator: Any, args: Arguments, kwargs: dict[str, Any], number: int
    ) -> object:
        name, kind = arithmetic.name_of(operator), arithmetic.kind_of(operator)
        read, written = operators.read_and_written(operator, args, kwargs)
        written_ids = {_id(tensor) for tensor in written}
        sources = [self._read(tensor, _id(tensor) in written_ids) for tensor in read]
        result = operator(*args, **kwargs)
        self.choices.note(operator, args, kwargs, result)
        for position, tensor in enumerate(operators.tensors_in(result)):
            value = self.values[name, number, position] = Value(sources, self.rounding_of(tensor))
            value.needs_wide_sources = (
                kind is Kind.STEP or name in arithmetic.AMPLIFYING or not value.rounding
            )
            value.takes_indices = name in arithmetic.INDEXING or "index" in name
            value.takes_angles = name in arithmetic.TURNING
            value.is_pointwise = kind not in (Kind.TERMS, Kind.PRODUCT, Kind.OTHER)
            value.follows_inputs = name != "lift_fresh" and any(s.follows_inputs for s in sources)
            value.unwritten = operators.leaves_unfilled(operator) or (
                _id(tensor) in written_ids and any(source.unwritten for source in sources)
            )
            if _uses_tf32(name, kind, tensor):
                value.rounding = arithmetic.TF32_ROUNDING
            if _is_dense_index(tensor) and any(t.is_floating_point() for t in read):
                value.extremes = tensor.aminmax()
            self._is_narrow |= tensor.is_floating_point() and tensor.itemsize < 4
            self._latest[_id(tensor)] = value
        return result

    def _read(self, tensor: torch.Tensor, is_written_too: bool = False) -> Value:
        if tensor.is_floating_point() and tensor.itemsize < 4:
            self._is_narrow = True
            if self.narrow_type != torch.bfloat16:
                self.narrow_type = torch.float16 if tensor.dtype == torch.half else torch.bfloat16
        value = self._latest.get(_id(tensor)) or Value()
        value.is_used = True
        if value.unwritten and not is_written_too and tensor.numel() > 0:
            self.leaves_unwritten = True
            self.is_opaque |= not value.sources
        return value

    def _note_outputs(self, output: object, arguments: Arguments) -> None:
        returned = [self._read(tensor) for tensor in operators.tensors_in(output)]
        given = [self._read(tensor) for tensor in operators.tensors_in(arguments)]
        for value in (*returned, *given):
            value.is_output = True
        # As when it goes through numpy.
        self.is_opaque |= any(value.rounding and not value.follows_inputs for value in returned)

    def _widen_rounding(self) -> None:
        """A value may be as narrow as everything that it flows into."""
        allowed: dict[Value, float] = {}
        steps: collections.Counter[Value] = collections.Counter()
        for value in reversed(self.values.values()):
            if not (value.is_used or value.is_output):
                continue
            is_widened = (
                value.rounding > 0
                and not value.is_output
                and allowed.get(value, 0) > value.rounding
                and steps[value] <= _MOST_NARROW_STEPS
            )
            if is_widened:
                value.rounding = allowed[value]
            stays_wide = value.needs_wide_sources or value.rounding == arithmetic.TF32_ROUNDING
            for source in value.sources:
                passed_on = 0 if stays_wide else value.rounding
                allowed[source] = min(allowed.get(source, 1), passed_on)
                steps[source] = max(steps[source], steps[value] + 1 if is_widened else 1)
                source.is_angle |= source.is_pointwise and (value.takes_angles or value.is_angle)
                source.is_index |= not source.rounding and (value.takes_indices or value.is_index)


def with_zeroed_memory(model: Model) -> Callable[..., object]:
    """Makes a reference that leaves memory unwritten give the same output every time."""

    def call(*inputs: object) -> object:
        with _ZeroedMemory():
            return model(*inputs)

    return call


class _ZeroedMemory(CountingMode):  # type: ignore[no-untyped-call]
    def on_operator(
        self, operator: Any, args: Arguments, kwargs: dict[str, Any], number: int
    ) -> object:
        result = operator(*args, **kwargs)
        if operators.leaves_unfilled(operator):
            result.untyped_storage().fill_(0)
        return result


def _id(tensor: torch.Tensor) -> int:
    return operators.storage_id(tensor) if tensor.layout == torch.strided else id(tensor)


def _is_dense_index(tensor: torch.Tensor) -> bool:
    is_index = tensor.dtype in (torch.int32, torch.int64)
    return is_index and tensor.layout == torch.strided and tensor.numel() > 0


def _uses_tf32(name: str, kind: Kind, result: torch.Tensor) -> bool:
    if not result.is_cuda or result.dtype != torch.float32:
        return False
    backends: Any = torch.backends
    if "convolution" in name or name in ("_cudnn_rnn", "_cudnn_rnn_backward"):
        library = backends.cudnn.conv if "convolution" in name else backends.cudnn.rnn
        return bool(library.fp32_precision == "tf32")
    return kind is Kind.PRODUCT and backends.cuda.matmul.fp32_precision == "tf32"
