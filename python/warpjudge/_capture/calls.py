"""Follows one run of a model, to learn which modules it calls and what each call does."""

import contextlib
import dataclasses
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import nn
from torch.utils._pytree import tree_leaves

from warpjudge._capture import CaptureError
from warpjudge._capture.example import Arguments, Example
from warpjudge._worker.operators import (
    OperatorWatch,
    StorageNotes,
    leaves_unfilled,
    read_and_written,
    tensors_in,
)

Forward = Callable[..., Any]

PLAIN = (bool, int, float, complex, str, bytes, type(None), torch.dtype, torch.device)

_MOST_HASHED = 1024  # elements of a tensor that is made from Python's numbers


@dataclasses.dataclass
class Call:
    module: nn.Module
    parent: int | None  # the place of the call that made this one
    form: str  # of its arguments
    fixed: list[bool]  # for each tensor among those: is it the same whatever the data?
    uses_autocast: bool
    depth: int = 0  # the levels of calls within it
    steps: int | None = None  # a hash of its operators, unless it only makes views


@contextlib.contextmanager
def wrapping(model: nn.Module, wrap: Callable[[nn.Module, Forward], Forward]) -> Iterator[None]:
    """Replaces each module's `forward`.

    Hooks would cost several times as much, and turn off the fused paths of nn.Transformer.
    """
    modules = [m for m in model.modules() if not isinstance(m, torch.jit.ScriptModule)]
    earlier = [vars(module).get("forward") for module in modules]
    for module in modules:
        vars(module)["forward"] = functools.wraps(module.forward)(wrap(module, module.forward))
    try:
        yield
    finally:
        for module, forward in zip(modules, earlier, strict=True):
            del vars(module)["forward"]
            if forward is not None:
                vars(module)["forward"] = forward


def form_of(value: object) -> str:
    """All that is known of nested values without reading a tensor or looking into an object."""
    if isinstance(value, torch.Tensor):
        if value.is_nested or value.layout != torch.strided:
            return f"{value.dtype} {value.layout}"
        return f"{value.dtype}{[*value.shape]}{'' if value.is_contiguous() else value.stride()}"
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{form_of(item)}" for key, item in value.items()) + "}"
    if isinstance(value, tuple | list):
        return "(" + ",".join(map(form_of, value)) + ")"
    return repr(value) if isinstance(value, PLAIN) else type(value).__name__


def follow(example: Example) -> list[Call]:
    """The calls in the order in which they start. The first is the model's own."""
    calls: list[Call] = []
    open_calls: list[int] = []
    arguments = example.fresh_arguments()
    watch = _Steps(example.model, arguments)
    thread = threading.get_ident()

    def wrap(module: nn.Module, forward: Forward) -> Forward:
        def followed(*args: Any, **kwargs: Any) -> Any:
            if threading.get_ident() != thread:
                raise CaptureError(f"it calls {type(module).__name__} from another thread")
            parent = open_calls[-1] if open_calls else None
            fixed = [watch.is_fixed(tensor) for tensor in tensors_in(args, kwargs)]
            autocast = torch.is_autocast_enabled(example.device.type)
            call = Call(module, parent, form_of((args, kwargs)), fixed, autocast)
            open_calls.append(len(calls))
            calls.append(call)
            first_step = len(watch.steps)
            try:
                return forward(*args, **kwargs)
            finally:
                open_calls.pop()
                if steps := watch.steps[first_step:]:
                    call.steps = hash(tuple(steps))
                if parent is not None:
                    calls[parent].depth = max(calls[parent].depth, call.depth + 1)

        return followed

    with wrapping(example.model, wrap), watch:
        example.run(arguments)
    if not calls:
        raise CaptureError("calling it does not call its `forward`")
    return calls


class _Steps(OperatorWatch):  # type: ignore[no-untyped-call]
    """Lists the operators, and notes which tensors owe nothing to parameters or floating inputs.

    Those are masks and tables, such as the cosines of positions, and random values will not do
    in their place.
    """

    def __init__(self, model: nn.Module, arguments: Arguments) -> None:
        super().__init__()
        self.steps: list[int] = []
        self._fixed = StorageNotes[bool]()
        attributes = [value for module in model.modules() for value in vars(module).values()]
        kept = [value for value in attributes if isinstance(value, torch.Tensor)]
        whole = [tensor for tensor in tensors_in(arguments) if not tensor.is_floating_point()]
        self._note([*model.buffers(), *kept, *whole], True)

    def is_fixed(self, tensor: torch.Tensor) -> bool:
        return type(tensor) is torch.Tensor and bool(self._fixed.get(tensor))

    def on_operator(
        self, operator: Any, args: tuple[object, ...], kwargs: dict[str, Any]
    ) -> object:
        result = operator(*args, **kwargs)
        if operator is torch.ops.aten.lift_fresh.default:  # as from torch.tensor
            self._note([result], True)
            self.steps.append(hash(repr(result.flatten()[:_MOST_HASHED].tolist())))
        elif not operator.is_view:
            self.steps.append(hash((operator, form_of((args, kwargs)))))
            read, written = read_and_written(operator, args, kwargs)
            is_drawn = torch.Tag.nondeterministic_seeded in operator.tags
            is_fixed = all(map(self.is_fixed, read)) and not (is_drawn or leaves_unfilled(operator))
            self._note([*tree_leaves(result), *written], is_fixed)
        return result

    def _note(self, values: list[Any], is_fixed: bool) -> None:
        for value in values:
            if type(value) is torch.Tensor:
                self._fixed.put(value, is_fixed)
