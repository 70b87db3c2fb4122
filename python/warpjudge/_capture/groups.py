"""Puts equal modules into one group, and their calls with equal arguments into one workload."""

import collections
import dataclasses
from typing import Any

import torch
from torch import nn
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map_only

from warpjudge._capture.calls import PLAIN, Call, Forward, form_of, wrapping
from warpjudge._capture.example import Arguments, Example
from warpjudge._capture.tensors import copy_of, is_dense
from warpjudge._worker import limits
from warpjudge._worker.flops import UncountedError
from warpjudge._worker.operators import tensors_in
from warpjudge._worker.tensors import memory_of

_BOOKKEEPING = frozenset(vars(nn.Module())) - {"training"}
_PASSABLE = (torch.Tensor, bool, int, float, str, type(None))


@dataclasses.dataclass
class Workload:
    places: list[int]  # of its calls
    first: Call
    label: str = ""
    arguments: Arguments = dataclasses.field(default_factory=lambda: ((), {}))
    work: dict[str, Any] | None = None
    why_uncounted: str | None = None
    # Why the judge could not make this call. This one holds unless `sample` meets the call again.
    obstacle: str | None = "its arguments change from one run of the model to the next"


@dataclasses.dataclass
class Group:
    paths: list[str]  # of its modules within the model
    module: nn.Module  # the first of them
    workloads: dict[str, Workload]  # by the form of their arguments
    is_offered: bool = False  # as a problem


def attributes_of(module: nn.Module) -> dict[str, object]:
    """Without its parameters, buffers, modules and hooks."""
    return {name: value for name, value in vars(module).items() if name not in _BOOKKEEPING}


def group_calls(example: Example, calls: list[Call], most_depth: int) -> list[Group]:
    paths = {id(module): path for path, module in example.model.named_modules()}
    by_module: dict[int, dict[str, Workload]] = collections.defaultdict(dict)
    for place, call in enumerate(calls):
        by_module[id(call.module)].setdefault(call.form, Workload([], call)).places.append(place)

    groups: list[Group] = []
    by_build: dict[str, list[tuple[str, Group]]] = collections.defaultdict(list)
    for key, workloads in by_module.items():
        module = next(iter(workloads.values())).first.module
        settings, alike = _build_of(module, True), by_build[_build_of(module, False)]
        equal = (g for theirs, g in alike if theirs == settings or _does_the_same(g, workloads))
        if (group := next(equal, None)) is None:
            groups.append(group := Group([], module, {}))
            alike.append((settings, group))
        group.paths.append(paths[key])
        for form, workload in workloads.items():
            group.workloads.setdefault(form, Workload([], workload.first)).places += workload.places
    for group in groups:
        own = [calls[place] for one in group.workloads.values() for place in one.places]
        does_work = any(call.steps is not None for call in own)
        group.is_offered = does_work and all(call.depth <= most_depth for call in own)
    return groups


def _build_of(module: nn.Module, exactly: bool) -> str:
    """Unless `exactly`, it leaves out what may only tell layers apart, such as their index."""

    def describe(value: object) -> str:
        if isinstance(value, torch.Tensor | tuple | list | dict):
            return form_of(value)
        if type(value) in (int, str):
            return repr(value) if exactly else ""
        if isinstance(value, PLAIN):
            return repr(value)
        return str(id(getattr(value, "__func__", value))) if exactly else type(value).__name__

    def build(part: nn.Module) -> object:
        settings = {name: describe(value) for name, value in attributes_of(part).items()}
        return id(type(part)), form_of((part._parameters, part._buffers)), settings

    return repr({path: build(part) for path, part in module.named_modules()})


def _does_the_same(group: Group, workloads: dict[str, Workload]) -> bool:
    shared = group.workloads.keys() & workloads.keys()
    return bool(shared) and all(
        group.workloads[form].first.steps == workloads[form].first.steps for form in shared
    )


def sample(example: Example, groups: list[Group]) -> None:
    """Runs the model again, to keep each workload's arguments and to count its least work."""
    offered = [group for group in groups if group.is_offered]
    wanted = {
        (id(workload.first.module), form): workload
        for group in offered
        for form, workload in group.workloads.items()
    }

    def wrap(module: nn.Module, forward: Forward) -> Forward:
        def sampled(*args: Any, **kwargs: Any) -> Any:
            workload = wanted.pop((id(module), form_of((args, kwargs))), None)
            if workload is None:
                return forward(*args, **kwargs)
            workload.obstacle = _obstacle_of(workload.first, (args, kwargs))
            with _disable_current_modes():  # the copies are no work of the module around it
                workload.arguments = copies_of((args, kwargs))
            return _count_work(workload, _Counted(module, forward), (args, kwargs))

        return sampled

    with wrapping(example.model, wrap):
        example.run(example.fresh_arguments())
    for group in offered:
        seen: collections.Counter[str] = collections.Counter()
        for workload in group.workloads.values():
            dense = filter(is_dense, tensors_in(workload.arguments))
            shape = next(("x".join(map(str, t.shape)) for t in dense if t.dim()), "scalar")
            seen[shape] += 1
            workload.label = shape if seen[shape] == 1 else f"{shape}/{seen[shape]}"


def _obstacle_of(call: Call, arguments: Arguments) -> str | None:
    if call.uses_autocast:
        return "it runs under autocast, so cast the model instead"
    for name, value in (*enumerate(arguments[0]), *arguments[1].items()):
        for leaf in tree_leaves(value):
            if not isinstance(leaf, _PASSABLE):
                kind = type(leaf).__name__
                hint = ". Pass use_cache=False if the model takes it" * kind.endswith("Cache")
                return f"its argument {name} holds a {kind}, which cannot be stored{hint}"
    return None


def copies_of(arguments: Arguments) -> Arguments:
    copies: dict[int, torch.Tensor] = {}

    def copy_once(tensor: torch.Tensor) -> torch.Tensor:
        if id(tensor) not in copies:
            copies[id(tensor)] = copy_of(tensor) if is_dense(tensor) else tensor
        return copies[id(tensor)]

    copied: Arguments = tree_map_only(torch.Tensor, copy_once, arguments)
    return copied


class _Counted(nn.Module):
    """Keeps the output, so that the call that is counted is the one that the model goes on with."""

    def __init__(self, module: nn.Module, forward: Forward) -> None:
        super().__init__()
        self.module, self._forward = module, forward
        self.outputs: list[object] = []

    def forward(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> object:
        self.outputs.append(self._forward(*args, **kwargs))
        return self.outputs[0]


def _count_work(workload: Workload, counted: _Counted, arguments: Arguments) -> object:
    try:
        work: dict[str, Any] = limits.least_work(counted, arguments)
        with _disable_current_modes():
            inputs = {id(t): t for t in tensors_in(arguments) if is_dense(t)}.values()
            work["bytes"] += sum(min(t.nbytes, memory_of(t).nbytes) for t in inputs)
        workload.work = work
    except UncountedError as error:
        workload.why_uncounted = str(error).replace("the reference", "it")
    return counted.outputs[0] if counted.outputs else counted(*arguments)
