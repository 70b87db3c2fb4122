"""Describes the calls that were judged, by making them of the reference."""

import copy
import inspect
from typing import Any

import torch
from torch import nn
from torch.utils._pytree import tree_leaves, tree_map_only

from warpjudge._export.runtime._forms import Form, copied_as, copy_into, form_of, tensors_at
from warpjudge._export.runtime._settings import SCALARS, attribute_at
from warpjudge._worker.calling import Calling
from warpjudge._worker.formats import Given


class CannotExport(Exception):
    """The message completes "It cannot be exported: "."""


class Signature:
    """Names every argument, so that it does not matter how a model passes it."""

    def __init__(self, model: nn.Module) -> None:
        parameters = inspect.signature(model.forward).parameters.values()
        self.positions = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
        self.defaults = {p.name: p.default for p in parameters if type(p.default) in SCALARS}

    def named(self, given: Given) -> tuple[dict[str, Any], list[str]]:
        """The arguments by their sorted names, and the names of those that go by position."""
        count = len(given.values) - len(given.keywords)
        self.positions += map(str, range(len(self.positions), count))
        positional = self.positions[:count]
        named = self.defaults | dict(zip([*positional, *given.keywords], given.values, strict=True))
        return dict(sorted(named.items())), positional


def cloned(values: Any) -> Any:
    return tree_map_only(torch.Tensor, lambda t: copied_as(form_of(t, []), t.detach()), values)


def same_values(one: object, other: object) -> bool:
    pairs = zip(tree_leaves(one), tree_leaves(other), strict=False)
    return all(_same_bits(a, b) for a, b in pairs if isinstance(a, torch.Tensor))


def _same_bits(one: torch.Tensor, other: torch.Tensor) -> bool:
    ours, theirs = (t.detach().flatten().clone().view(torch.uint8) for t in (one, other))
    return torch.equal(ours, theirs)


def describe_call(
    model: nn.Module, signature: Signature, state: list[tuple[str, ...]], values: Any, way: Calling
) -> dict[str, Any]:
    """The stored fields of a `Case`. `way` says which gradients were judged, if any."""
    model = copy.deepcopy(model)
    given = Given(tuple(cloned(values[:-1] if way.has_gradients else values)), tuple(way.keywords))
    named, positional = signature.named(given)
    tensors: list[torch.Tensor] = []
    arguments = form_of(named, tensors)
    count = len(tensors)
    form = arguments, form_of([attribute_at(model, path) for path in state], tensors)
    if not tensors:
        raise CannotExport("its forward takes no tensor, and it has no parameter")

    wanted = [_item_at(given.values, path).requires_grad_() for path in way.inputs]
    wanted += [model.get_parameter(name) for name in way.parameters]
    before, versions = cloned(tensors), [tensor._version for tensor in tensors]
    with torch.set_grad_enabled(way.has_gradients):
        output = given.pass_to(model)
    after = tensors[:count] + [attribute_at(model, path) for path in state]
    if any(old.shape != new.shape for old, new in zip(before, after, strict=True)):
        raise CannotExport("its forward changes the shape of a buffer or of an argument")
    output_form = _output_form(output)
    outputs = tensors_at(output_form, output)
    return {
        "form": form,
        "positional": positional,
        "keywords": way.keywords,
        "output": output_form,
        "written": [
            place
            for place, tensor in enumerate(after)
            if tensor._version != versions[place] or not _same_bits(tensor, before[place])
        ],
        "differentiated": [p for p, t in enumerate(tensors) if any(t is one for one in wanted)],
        "output_has_gradient": [t.requires_grad for t in outputs],
        "repeated": _repeated(outputs, tensors, after),
    }


def _repeated(
    outputs: list[torch.Tensor], before: list[torch.Tensor], after: list[torch.Tensor]
) -> list[tuple[int, int]]:
    """An operator's outputs are new tensors, so a write to one would not reach what it views."""
    held = [old if old is new else None for old, new in zip(before, after, strict=True)]
    repeated = []
    for at, output in enumerate(outputs):
        places = [place for place, one in enumerate([*held, *outputs[:at]]) if one is output]
        if places:
            repeated.append((at, places[0]))
        elif any(one is not None and torch._C._is_alias_of(output, one) for one in held):  # type: ignore[attr-defined]
            raise CannotExport(
                "its forward returns a view of an argument, a parameter or a buffer, where an "
                "operator would return a copy. Return the whole tensor, and take the view outside"
            )
    return repeated


def _item_at(values: Any, path: list[Any]) -> Any:
    for key in path:
        values = values[key]
    return values


def _output_form(output: Any) -> Form:
    """With the strides of the reference's tensors, as far as a new tensor can have them."""

    def dense(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return torch.empty_like(value, device="meta")
        if type(value) is dict:
            return {key: dense(item) for key, item in value.items()}
        if type(value) in (tuple, list):
            return type(value)(map(dense, value))
        if value is None:
            return None
        raise CannotExport(
            f"its forward returns a {type(value).__name__}, and an operator can return only "
            "tensors and None, in plain tuples, lists and dicts"
        )

    return form_of(dense(output), [])


def survives_graph(model: Any, first: Any, second: Any) -> bool:
    """Whether a CUDA graph of a call on the first values gives the right output for the second.

    A kernel that is launched on the default stream is left out of a graph, without any error.
    """
    held, graph, side = cloned(first), torch.cuda.CUDAGraph(), torch.cuda.Stream()  # type: ignore[no-untyped-call]
    expected, again = (cloned(model(*cloned(second))) for _ in range(2))
    torch.cuda.synchronize()
    try:
        with torch.cuda.stream(side):
            model(*held)
        with torch.cuda.graph(graph, stream=side):
            output = model(*held)
        for _ in range(2):
            for old, new in zip(tree_leaves(held), tree_leaves(second), strict=True):
                if isinstance(old, torch.Tensor):
                    copy_into(old.detach(), new.detach())
            graph.replay()
        torch.cuda.synchronize()
    except Exception:
        return False
    leaves = zip(*map(tree_leaves, (output, expected, again)), strict=True)
    return all(_agrees(*three) for three in leaves if isinstance(three[1], torch.Tensor))


def _agrees(actual: torch.Tensor, wanted: torch.Tensor, again: torch.Tensor) -> bool:
    """About as well as two plain calls do, in which atomics may round differently."""
    if not torch.equal(actual.isnan(), wanted.isnan()):
        return False
    actual, wanted, again = (t.double().nan_to_num(0, 0, 0) for t in (actual, wanted, again))
    allowed = torch.minimum(8 * (again - wanted).norm(), 0.01 * wanted.norm())
    return bool((actual - wanted).norm() <= allowed)
