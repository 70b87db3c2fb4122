"""Runs the reference with noise in every operator, a few times as strong as honest rounding.

This is Monte Carlo arithmetic. Where such runs differ from the plain one, an honest kernel may too.
"""

import math
import random
from collections.abc import Callable, Iterator
from typing import Any

import torch

from warpjudge._worker import arithmetic, choices, operators
from warpjudge._worker.arithmetic import ANGLE_ROUNDING, ROUNDING, Kind
from warpjudge._worker.dataflow import CountingMode, Dataflow, Value
from warpjudge._worker.operators import Arguments, Model

Amplitude = Callable[[torch.Tensor, slice], torch.Tensor]

_APPROXIMATION = 2.0**-12  # of a function, as by a GPU's tanh or a short polynomial
_ERROR_NEAR_ZERO = 2.0**-21  # of a function that is computed from exp() and 1
_SUM_ERROR_PER_ROOT = 2.0**-23  # of a float32 sum in sequence, for each root of its length
_SHARED_PART = 0.25  # of those errors, which does not average out over the elements
_LEAST_FILL_VALUE = 1e4
_CHUNK_ELEMENTS = {"cpu": 1 << 17, "cuda": 1 << 23}

_RANGES = {"sigmoid": (0, 1), "hardsigmoid": (0, 1), "tanh": (-1, 1), "softplus": (0, None)}
# A GPU asserts these, and cannot go on afterwards.
_DOMAINS = {"binary_cross_entropy": (0, 1), "multinomial": (0, None), "bernoulli": (0, 1)}
_FACTORS = ("mat1", "mat2", "batch1", "batch2", "mat", "vec", "input", "weight", "query", "value")


def noisy(model: Model, dataflow: Dataflow, run: int, strength: float) -> Model:
    """Gives its output and its inputs. An odd run has the opposite noise of the run before."""

    def call(*inputs: object) -> object:
        with _Noise(dataflow, run, strength):
            return model(*inputs), inputs

    return call


class _Noise(CountingMode):  # type: ignore[no-untyped-call]
    def __init__(self, dataflow: Dataflow, run: int, strength: float) -> None:
        super().__init__()
        self._dataflow = dataflow
        self._is_opposite = run % 2 == 1
        self._strength = -strength if self._is_opposite else strength
        # The problem's own generators must draw what they drew in the plain run.
        self._random = random.Random(run // 2)
        self._uniform: dict[torch.device, torch.Tensor] = {}

    def on_operator(
        self, operator: Any, args: Arguments, kwargs: dict[str, Any], number: int
    ) -> object:
        name, kind = arithmetic.name_of(operator), arithmetic.kind_of(operator)
        # Noise may send a call down another branch, with operators that the plain run lacked.
        values = [self._dataflow.values.get((name, number, at), Value()) for at in range(4)]
        if operators.leaves_unfilled(operator):
            return self._filled(operator(*args, **kwargs))
        is_dense = all(tensor.layout == torch.strided for tensor in operators.tensors_in(args))
        if is_dense and not values[0].is_angle:
            args = self._with_noisy_operands(operator, args, kwargs, values[0].rounding)
        result = choices.choose_at_random(
            operator, args, kwargs, values, self._random.getrandbits(32), self._is_opposite
        )
        given = arithmetic.arguments_by_name(operator, args, kwargs)
        results = [t for t in operators.tensors_in(result) if t.layout == torch.strided]
        if name == "_cudnn_rnn":
            results = results[:3]  # the others are a workspace and the model's own weights
        for tensor, value in zip(results, values + [Value()] * len(results), strict=False):
            if value.is_index and value.extremes is not None:
                tensor.clamp_(*value.extremes)
            elif kind is Kind.CAST:
                self._round_cast(tensor, given["src" if name == "copy" else "self"], value)
            elif tensor.dtype not in ROUNDING or tensor.numel() == 0 or _is_exact(operator, given):
                continue
            elif value.is_angle and tensor.dtype == torch.float32:
                self._add_noise(tensor, lambda part, _: part * ANGLE_ROUNDING)
            else:
                rounding = max(value.rounding, self._dataflow.rounding_of(tensor))
                self._round_result(tensor, operator, given, rounding, _terms(kind, given, results))
        return result

    def _filled(self, tensor: torch.Tensor) -> torch.Tensor:
        """All ones is NaN in every floating type, and must not become an index far out of range."""
        tensor.untyped_storage().fill_(1 if tensor.dtype == torch.bool else 255)  # type: ignore[attr-defined]
        return tensor

    # ---- Operands ----

    def _with_noisy_operands(
        self, operator: Any, args: Arguments, kwargs: dict[str, Any], rounding: float
    ) -> Arguments:
        name, kind = arithmetic.name_of(operator), arithmetic.kind_of(operator)
        changed = list(args)
        places = [
            at
            for at, (argument, parameter) in enumerate(
                zip(args, operator._schema.arguments, strict=False)
            )
            if isinstance(argument, torch.Tensor)
            and argument.dtype in ROUNDING
            and argument.numel() > 0
            and parameter.alias_info is None
            and (kind is not Kind.PRODUCT or _is_factor(name, parameter.name))
        ]
        is_quantising = name == "round" or (kind is Kind.CAST and _casts_to_float8(args, kwargs))
        has_terms = kind in (Kind.TERMS, Kind.PRODUCT, Kind.EXPONENTIAL, Kind.FUNCTION)
        for at in places:
            operand: Any = args[at]
            if name in _DOMAINS:
                changed[at] = operand.nan_to_num(0.5).clamp(*_DOMAINS[name]) if at < 2 else operand
                continue
            first = max(self._dataflow.rounding_of(operand), rounding)
            if name in arithmetic.TURNING:
                first = ANGLE_ROUNDING if operand.itemsize == 4 else ROUNDING[operand.dtype]
            is_rounded = (has_terms and at == places[0] and name != "pow") or "alpha" in kwargs
            may_be_stored = kind is Kind.PRODUCT or is_quantising
            changed[at] = self._rounded_copy(operand, first if is_rounded else 0, may_be_stored)
        return tuple(changed)

    def _rounded_copy(
        self, operand: torch.Tensor, rounding: float, may_be_stored: bool
    ) -> torch.Tensor:
        """In a 16-bit problem, what goes to tensor cores or a quantiser is stored in that type."""
        narrow = self._dataflow.narrow_type if may_be_stored and operand.itemsize > 2 else None
        if not rounding and (narrow is None or operand.is_complex()):
            return operand

        def amplitude(part: torch.Tensor, _: slice) -> torch.Tensor:
            if narrow is None:
                return part * rounding
            return part * (part != part.to(narrow)).mul(ROUNDING[narrow]).clamp(min=rounding)

        copy = operand.clone(memory_format=torch.preserve_format)
        self._add_noise(copy, amplitude)
        return copy

    # ---- Results ----

    def _round_cast(self, result: torch.Tensor, source: object, value: Value) -> None:
        if not isinstance(source, torch.Tensor) or source.dtype not in ROUNDING:
            return
        if ROUNDING.get(result.dtype, 0) > ROUNDING[source.dtype] and result.numel() > 0:
            rounding = max(value.rounding, ROUNDING[result.dtype])
            self._add_noise(result, lambda part, _: part * rounding)
        elif not (result.is_floating_point() or result.is_complex() or result.dtype == torch.bool):
            # What NaN becomes as a whole number is undefined.
            whole = torch.iinfo(result.dtype)
            anything = whole.min if self._is_opposite else whole.max
            result.masked_fill_(~source.isfinite().to(result.device), anything)

    def _round_result(
        self,
        result: torch.Tensor,
        operator: Any,
        given: dict[str, Any],
        rounding: float,
        terms: int,
    ) -> None:
        name, kind = arithmetic.name_of(operator), arithmetic.kind_of(operator)
        is_double = ROUNDING[result.dtype] < ROUNDING[torch.float32]
        unit = ROUNDING[result.dtype] / ROUNDING[torch.float32] if is_double else 1
        exponent = given.get("exponent")
        is_polynomial = isinstance(exponent, int | float) and exponent in (2, 3, -1, 0.5, -0.5)
        approximation = _APPROXIMATION * unit
        drift = _SUM_ERROR_PER_ROOT * unit * math.sqrt(terms)
        if "_scaled_dot_product" in name or (kind is Kind.EXPONENTIAL and not is_polynomial):
            rounding = max(rounding, approximation)
            drift = drift if name[0] == "_" else approximation  # a softmax divides it out
        if name == "gelu" and not is_double and operator._schema.name[-1] != "_":
            self._mix_in_other_gelu(result, given)
        level = max(rounding, drift)

        if kind is Kind.FUNCTION:
            operand = given["self"]
            is_pointwise = isinstance(operand, torch.Tensor) and operand.shape == result.shape
            sizes = _flat(torch.empty_like(result).copy_(operand if is_pointwise else result))

            def absolute(part: torch.Tensor, at: slice) -> torch.Tensor:
                size = torch.maximum(part.abs(), sizes[at].abs()).nan_to_num(0)
                return approximation * size.clamp(max=2) + rounding / 2 * size.clamp(max=1)

            self._add_noise(
                result, absolute, shared=_SHARED_PART if rounding < approximation else 0
            )
            self._add_noise(result, lambda part, _: part.abs() * level + _ERROR_NEAR_ZERO * unit)
            if name in _RANGES:
                result.clamp_(*_RANGES[name])
        elif kind is Kind.SLOPE:
            gradient = _flat(torch.empty_like(result).copy_(given["grad_output"]))
            slope_error = max(approximation, rounding / 2)
            self._add_noise(
                result, lambda part, at: part.abs() * level + gradient[at].abs() * slope_error
            )
        elif kind is Kind.OTHER or "_scaled_dot_product" in name:
            typical = _typical_size(result)
            self._add_noise(result, lambda part, _: part.hypot(typical) * level)
        else:
            shared = _SHARED_PART * drift / level
            self._add_noise(result, lambda part, _: part * level, shared)

    def _mix_in_other_gelu(self, result: torch.Tensor, given: dict[str, Any]) -> None:
        """Users take the two for the same function, and their difference does not average out."""
        other = "none" if given["approximate"] == "tanh" else "tanh"
        if result.dtype == torch.float32:
            result.lerp_(torch.nn.functional.gelu(given["self"], approximate=other), self._strength)

    # ---- Noise ----

    def _add_noise(self, tensor: torch.Tensor, amplitude: Amplitude, shared: float = 0) -> None:
        """In place and in chunks, since the tensor may fill much of the device."""
        flat = _flat(tensor)
        offset = shared * self._random.choice((-1, 1))
        strength = self._strength * _holds_fractions(flat)
        for at in _chunks(flat):
            part = flat[at].to(torch.promote_types(flat.dtype, torch.float32))
            noise = self._draw(part).add(offset).mul_(amplitude(part, at)).mul_(strength)
            flat[at] = part + noise.nan_to_num_(0, 0, 0)
        if flat.data_ptr() != tensor.data_ptr():
            _real(tensor).copy_(flat.view(_real(tensor).shape))

    def _draw(self, like: torch.Tensor) -> torch.Tensor:
        """From -1 to 1. A window into one table is far quicker than new numbers."""
        table = self._uniform.get(like.device)
        if table is None or len(table) < 2 * len(like):
            generator = torch.Generator(like.device).manual_seed(self._random.getrandbits(32))
            size = max(2 * len(like), 1 << 14)
            table = torch.empty(size, dtype=torch.float32, device=like.device)
            self._uniform[like.device] = table.uniform_(-1, 1, generator=generator)
        start = self._random.randrange(len(table) - len(like))
        return table[start : start + len(like)].to(like.dtype)


def _is_exact(operator: Any, given: dict[str, Any]) -> bool:
    if arithmetic.kind_of(operator) in (Kind.EXACT, Kind.STEP) or given.get("rounding_mode"):
        return True
    factor = given.get("other") if arithmetic.name_of(operator) in ("mul", "div") else None
    return isinstance(factor, int | float) and abs(math.frexp(factor)[0]) == 0.5


def _is_factor(operator_name: str, parameter_name: str) -> bool:
    is_addend = "add" in operator_name and parameter_name == "self"
    return not is_addend and parameter_name in (*_FACTORS, "self", "key")


def _casts_to_float8(args: Arguments, kwargs: dict[str, Any]) -> bool:
    target: Any = args[0]
    dtype = kwargs.get("dtype") or target.dtype
    return bool(dtype.is_floating_point and dtype.itemsize == 1)


def _terms(kind: Kind, given: dict[str, Any], results: list[torch.Tensor]) -> int:
    """About how many are summed for each result."""
    operands = operators.tensors_in(given)
    if kind is Kind.RELATIVE or not operands or operands[0].dim() == 0:
        return 0
    if kind is Kind.PRODUCT:
        factors = [given[name] for name in ("mat2", "batch2", "key") if name in given]
        return int(factors[0].shape[-2]) if factors else 0
    along = operands[0].shape[given["dim"]] if isinstance(given.get("dim"), int) else 0
    return max(along, operands[0].numel() // min(t.numel() for t in results if t.numel()))


def _real(tensor: torch.Tensor) -> torch.Tensor:
    return torch.view_as_real(tensor) if tensor.is_complex() else tensor


def _flat(tensor: torch.Tensor) -> torch.Tensor:
    """The elements in the order of memory. A copy in the order of indices if there are gaps."""
    tensor = _real(tensor)
    in_memory = tensor.permute(sorted(range(tensor.dim()), key=tensor.stride, reverse=True))
    return in_memory.view(-1) if in_memory.is_contiguous() else tensor.contiguous().view(-1)


def _chunks(flat: torch.Tensor) -> Iterator[slice]:
    size = _CHUNK_ELEMENTS[flat.device.type]
    return (slice(start, start + size) for start in range(0, len(flat), size))


def _holds_fractions(flat: torch.Tensor) -> torch.Tensor:
    """Small whole numbers, as in masks, counts and codes, are exact in every kernel."""
    least_inexact = 0.5 / torch.finfo(flat.dtype).eps
    parts = (flat[at] for at in _chunks(flat))
    found = [((part.frac() != 0) | (part.abs() > least_inexact)).any() for part in parts]
    return torch.stack(found).any()


def _typical_size(tensor: torch.Tensor) -> torch.Tensor:
    """The root mean square, without a mask's fill value, which stands for infinity."""
    flat = _flat(tensor)
    sizes = flat[:: (len(flat) >> 16) | 1].double().abs().nan_to_num(0, 0)
    sizes[(sizes >= _LEAST_FILL_VALUE) & (sizes >= 0.99 * sizes.max())] = 0
    return sizes.square().mean().sqrt().to(torch.promote_types(flat.dtype, torch.float32))
