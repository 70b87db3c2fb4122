"""Lets the judge try a finished package, in a module whose parameters the candidate never saw."""

import copy
import functools
import importlib.util
import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from warpjudge._export.calls import cloned

_MISLED_CALLS = 4


def vary_parameters(model_class: Any, names: list[str]) -> None:
    """From now on these tensors differ from what the constructor gives them, as after training."""
    construct = model_class.__init__

    @functools.wraps(construct)
    def construct_and_vary(self: nn.Module, *args: Any, **kwargs: Any) -> None:
        construct(self, *args, **kwargs)
        if type(self) is model_class:
            _vary(self, names)

    model_class.__init__ = construct_and_vary


def with_package(name: str, folder: str, model_class: Any, names: list[str]) -> Callable[..., Any]:
    """What stands for `ModelNew`: the problem's model, with the package applied."""
    spec: Any = importlib.util.spec_from_file_location(name, f"{folder}/__init__.py")
    package: Any = importlib.util.module_from_spec(spec)
    sys.modules[name] = package
    spec.loader.exec_module(package)
    for device in package._kernel.devices:  # here, where the judge does not yet vary parameters
        package._kernel.prepare(device)

    def build(*args: Any, **kwargs: Any) -> nn.Module:
        model: nn.Module = model_class(*args, **kwargs)
        model.register_forward_pre_hook(_Misleading(package, names), with_kwargs=True)
        # As in the judge, tensors get their dtypes and device before they are used.
        if not package.apply(model.to(package._kernel.devices[0], _dtype(package)), model_class):
            raise RuntimeError("apply does not take the problem's own Model")
        return model

    return build


def _dtype(package: Any) -> Any:
    return getattr(torch, package._kernel.judged["precision"] or "", None)


class _Misleading:
    """Precedes a call with one on other parameters, which a kernel must not remember.

    They are those of another layer, or by turns the same layer's before a step of training.
    """

    def __init__(self, package: Any, names: list[str]) -> None:
        self._uses_kernel, self._names, self._calls = package.uses_kernel, names, 0

    def __call__(self, model: nn.Module, args: Any, kwargs: Any) -> None:
        self._calls += 1
        # The module's own forward would pass every check.
        if self._calls == 1 and not self._uses_kernel(model, *args, **kwargs):
            raise RuntimeError("the package passes the judge's own call on to the reference")
        if self._calls > _MISLED_CALLS or not self._names:
            return
        with torch.random.fork_rng(range(torch.cuda.device_count())), torch.no_grad():
            if self._calls % 2:
                kept = cloned(model.state_dict())
                _vary(model, self._names)
                model.forward(*cloned(args), **cloned(kwargs))
                model.load_state_dict(kept)
                return
            twin = copy.deepcopy(model)
            _vary(twin, self._names)
            for ours, theirs in zip(twin.parameters(), model.parameters(), strict=True):
                while ours._version < theirs._version:
                    torch.autograd.graph.increment_version(ours)
            twin.forward(*cloned(args), **cloned(kwargs))


def _vary(model: nn.Module, names: list[str]) -> None:
    """A factor for each element keeps signs and zeros, which a model may rely on."""
    state = model.state_dict(keep_vars=True)
    with torch.no_grad():
        for tensor in (state[name] for name in names):
            if tensor.is_floating_point() and tensor.itemsize > 1:
                tensor.mul_(0.75 + torch.rand(tensor.shape).to(tensor) / 2)
