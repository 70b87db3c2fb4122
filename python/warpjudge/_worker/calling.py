"""Calls a model by keywords, or with gradients, while all else sees `model(*values)`."""

import copy
import dataclasses
import functools
import json
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import nn
from torch.utils._pytree import tree_map_only

from warpjudge._worker.failures import Unsupported
from warpjudge._worker.formats import Given

Path = list[Any]  # the keys that lead to a tensor within nested values

_OWN_TENSORS = ("_parameters", "_buffers", "_modules", "_non_persistent_buffers_set")


@dataclasses.dataclass(frozen=True)
class Calling:
    """How the current inputs are passed. The oracle decides, and tells the contestants."""

    keywords: list[str] = dataclasses.field(default_factory=list)
    has_gradients: bool = False  # of the outputs, in a dict that is the last value
    # What is differentiated. Parameters have the reference's names.
    inputs: list[Path] = dataclasses.field(default_factory=list)
    parameters: list[str] = dataclasses.field(default_factory=list)
    # Its place among the problem's. It has no say in how the values are passed.
    workload: int | None = dataclasses.field(default=None, compare=False)

    def to_text(self) -> str:
        return json.dumps(dataclasses.asdict(self))

    @classmethod
    def from_text(cls, text: str) -> "Calling":
        return cls(**json.loads(text))


class Caller(nn.Module):
    """Has the model's own parameters under their own names, so that it can stand in for it."""

    def __init__(self, model: Any, calling: Calling, own_names: dict[str, str]) -> None:
        """`own_names` has the model's name for each of the reference's parameters."""
        super().__init__()
        self._calling, self._own_names = calling, own_names
        self._keywords = tuple(calling.keywords)
        self._gradient_keys = [_gradient_key("inputs", path) for path in calling.inputs]
        self._gradient_keys += [_gradient_key(f"self.{name}", []) for name in calling.parameters]
        vars(self)["model"] = model
        if isinstance(model, nn.Module):
            vars(self).update({name: vars(model)[name] for name in _OWN_TENSORS})

    def modules(self, *args: Any, **kwargs: Any) -> Iterator[nn.Module]:
        model = vars(self)["model"]
        return model.modules(*args, **kwargs) if isinstance(model, nn.Module) else iter(())

    def __call__(self, *values: object) -> object:
        if self._calling.has_gradients:
            return self.begin(*values)()
        return Given(values, self._keywords).pass_to(vars(self)["model"])

    def begin(self, *values: Any) -> Callable[[], object]:
        """Does the forward pass, and gives a function that does the backward one."""
        inputs = [_at(values, path).requires_grad_() for path in self._calling.inputs]
        with torch.enable_grad():
            output = Given(values[:-1], self._keywords).pass_to(vars(self)["model"])
        sources = [*inputs, *map(self._parameter, self._calling.parameters)]
        # An output that is missing shows in the comparison.
        results = {_gradient_key("output", path): t for path, t in _tensors_by_path(output)}
        upstream = [(results[key], value) for key, value in values[-1].items() if key in results]
        pairs = [(result, gradient) for result, gradient in upstream if result.requires_grad]

        def finish() -> object:
            gradients = zip(self._gradient_keys, _gradients(pairs, sources), strict=True)
            return {"=output": output, **dict(gradients)}

        return finish

    def with_forward_between(self, others: tuple[object, ...]) -> Callable[..., object]:
        """Does a forward pass on those between a call's own two passes."""

        def call(*values: object) -> object:
            finish = self.begin(*values)
            self.begin(*others)
            return finish()

        return call

    def with_strided_gradients(self, *values: Any) -> object:
        """Its outputs' gradients have the same values, with NaN between them in memory."""
        strided = {
            key: torch.stack([value, torch.full_like(value, torch.nan)], -1)[..., 0]
            for key, value in values[-1].items()
        }
        return self(*values[:-1], strided)

    def inner_products(self, values: Any, results: dict[str, Any]) -> dict[str, list[float]]:
        """Of the outputs with their upstream gradients, and of each source with its own gradient.

        Where both passes draw the same numbers, the first and the others move together from one
        seed to the next. Each comes with the length of the vector of its terms.
        """
        outputs = {_gradient_key("output", p): t for p, t in _tensors_by_path(results["=output"])}
        products = {"": _inner_product([(outputs[key], one) for key, one in values[-1].items()])}
        sources = [_at(values, path) for path in self._calling.inputs]
        sources += map(self._parameter, self._calling.parameters)
        for key, source in zip(self._gradient_keys, sources, strict=True):
            if results[key] is not None:
                products[key.removeprefix("=")] = _inner_product([(source, results[key])])
        return products

    def _parameter(self, reference_name: str) -> Any:
        name = self._own_names.get(reference_name, reference_name)
        owner: Any = self
        for part in name.split("."):
            owner = getattr(owner, part, None)
        return owner


def _inner_product(pairs: list[tuple[torch.Tensor, torch.Tensor]]) -> list[float]:
    total = squares = 0.0
    for first, second in pairs:
        terms = (first.to(torch.promote_types(first.dtype, torch.float32)).conj() * second).real
        total, squares = total + float(terms.sum()), squares + float(terms.square().sum())
    return [total, math.sqrt(squares)] if math.isfinite(total + squares) else [0, 0]


def _gradient_key(root: str, path: Path) -> str:
    """The judge shows a key that starts with "=" as it is."""
    return f"={root}{''.join(f'[{key!r}]' for key in path)}.grad"


def _gradients(pairs: list[tuple[Any, Any]], sources: list[Any]) -> list[torch.Tensor | None]:
    """None where there can be no gradient, and zeros where it merely has no effect."""
    live = [source for source in sources if getattr(source, "requires_grad", False)]
    if not pairs or not live:
        return [None] * len(sources)
    outputs, upstream = zip(*pairs, strict=True)
    # On a GPU autograd would run the pass in a thread of its own, where nothing watches it.
    with torch.autograd.set_multithreading_enabled(False):
        found = torch.autograd.grad(outputs, live, upstream, materialize_grads=True)
    by_source = dict(zip(map(id, live), map(_in_memory, found), strict=True))
    return [by_source.get(id(source)) for source in sources]


def _in_memory(gradient: torch.Tensor) -> torch.Tensor:
    if gradient._is_zerotensor():  # as from `sgn`
        return torch.zeros(gradient.shape, dtype=gradient.dtype, device=gradient.device)
    return gradient.to_dense() if gradient.is_sparse else gradient


def inputs_to_differentiate(values: object) -> list[Path]:
    """Those that the problem has marked with `requires_grad`, or else every floating one."""
    floating = [
        (path, tensor) for path, tensor in _tensors_by_path(values) if _has_fractions(tensor)
    ]
    return [path for path, tensor in floating if tensor.requires_grad] or [p for p, _ in floating]


def with_gradients(model: Any, given: Given, inputs: list[Path]) -> tuple[Any, Calling]:
    """The values with a random gradient for each output after them, and how to pass them."""
    values = tree_map_only(torch.Tensor, lambda tensor: tensor.detach().clone(), given.values)
    for path in inputs:
        _at(values, path).requires_grad_()
    model = copy.deepcopy(model)  # whose state this call must not change
    with torch.enable_grad():
        output = Given(values, given.keywords).pass_to(model)
    outputs = [(path, tensor) for path, tensor in _tensors_by_path(output) if tensor.requires_grad]
    if not outputs:
        raise Unsupported("--backward was given, and no output of the reference has a gradient.")
    named = model.named_parameters() if isinstance(model, nn.Module) else ()
    parameters = [name for name, parameter in named if parameter.requires_grad]
    upstream = {
        _gradient_key("output", path): torch.randn(t.shape, dtype=t.dtype, device=t.device)
        for path, t in outputs
    }
    return (*given.values, upstream), Calling(list(given.keywords), True, inputs, parameters)


def _has_fractions(tensor: torch.Tensor) -> bool:
    """Autograd has next to no operators for float8."""
    return tensor.is_complex() or (tensor.is_floating_point() and tensor.itemsize > 1)


def _tensors_by_path(values: object) -> Iterator[tuple[Path, torch.Tensor]]:
    if isinstance(values, torch.Tensor):
        yield [], values
    elif isinstance(values, dict | list | tuple):
        for key, value in values.items() if isinstance(values, dict) else enumerate(values):
            yield from (([key, *path], tensor) for path, tensor in _tensors_by_path(value))


def _at(values: Any, path: Path) -> Any:
    return functools.reduce(operator.getitem, path, values)
