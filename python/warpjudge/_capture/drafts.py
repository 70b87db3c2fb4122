"""Writes a group's problem, and makes sure that it computes what the real module does."""

import contextlib
import dataclasses
import linecache
import sys
import types
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.utils._pytree import tree_leaves, tree_map_only

from warpjudge._capture import CaptureError, privacy
from warpjudge._capture.calls import PLAIN
from warpjudge._capture.definitions import CannotCopyError
from warpjudge._capture.example import Arguments, Example, split_arguments
from warpjudge._capture.groups import Group, Workload, copies_of
from warpjudge._capture.source import ProblemWriter, Style
from warpjudge._capture.tensors import is_dense
from warpjudge._export.runtime._swap import SWAPPER
from warpjudge._worker.operators import tensors_in


def draft(
    example: Example, group: Group, workloads: list[Workload], folder: Path, name: str
) -> str | None:
    """Leaves NAME.py in the folder, and gives the name of its data file if it has one."""
    for part in group.module.modules():
        if swapper := getattr(type(part), SWAPPER, None):
            raise CaptureError(
                f"it holds the exported kernel {swapper.name}, so leave out its apply"
            )
    style = Style(read=_attributes_read(group.module, workloads))
    while True:
        writer = ProblemWriter(example.folders, style)
        try:
            data = writer.write(group, workloads, folder, name)
        except CannotCopyError:
            style = dataclasses.replace(style, copies_code=False)
            continue
        try:
            problem = _run_file(folder / f"{name}.py")
            rebuilt = problem.Model().to(example.device)
            for workload in workloads:
                _compare(group.module, rebuilt, workload.arguments)
        except Exception as error:
            if isinstance(error, AttributeError) and error.name in writer.withheld:
                style = dataclasses.replace(style, read=style.read | {error.name})
                continue
            if writer.left_out and not style.has_objects:
                style = dataclasses.replace(style, has_objects=True)
                continue
            if writer.has_copied_code():
                style = dataclasses.replace(style, copies_code=False)
                continue
            raise CaptureError(_why_unlike(group.module, writer.left_out, error)) from None
        if _varies(problem, rebuilt, example.device, workloads[0].arguments):
            return data
        if style.varied == len(tensors_in(workloads[0].arguments)):
            raise CaptureError("its output is the same whatever values are drawn for its arguments")
        style = dataclasses.replace(style, varied=style.varied + 1)


def _attributes_read(module: nn.Module, workloads: list[Workload]) -> frozenset[str]:
    """In both modes, since `export` tries both."""
    names: set[str] = set()
    with privacy.noting_reads(module, names):
        for workload in workloads:
            with contextlib.suppress(Exception):  # comparing it with its problem tells of this
                _result(module, workload.arguments)
        with privacy.in_other_mode(module):
            _result(module, workloads[0].arguments)
    return frozenset(names)


def _run_file(path: Path) -> Any:
    linecache.checkcache(str(path))  # Triton reads a kernel's source back
    module = sys.modules["warpjudge_problem"] = types.ModuleType("warpjudge_problem")
    module.__file__ = str(path)
    exec(compile(path.read_text("utf-8"), path, "exec", dont_inherit=True), vars(module))
    return module


def _result(module: nn.Module, arguments: Arguments) -> list[Any]:
    """Its output, and its arguments as it leaves them."""
    args, kwargs = copies_of(arguments)
    torch.manual_seed(0)
    leaves = tree_leaves((module(*args, **kwargs), args, kwargs))
    for leaf in leaves:
        if not isinstance(leaf, (torch.Tensor, *PLAIN)):
            raise CaptureError(f"it returns a {type(leaf).__name__}, which cannot be compared")
    return leaves


def _compare(real: nn.Module, rebuilt: nn.Module, arguments: Arguments) -> None:
    rebuilt.load_state_dict(real.state_dict())
    expected, actual = (tensors_in(_result(module, arguments)) for module in (real, rebuilt))
    torch.testing.assert_close(actual, expected, equal_nan=True)


def _why_unlike(module: nn.Module, left_out: dict[str, str], error: Exception) -> str:
    if isinstance(error, CaptureError):
        return str(error)
    if isinstance(error, AttributeError) and error.name in left_out:
        return left_out[error.name]
    if any(part._forward_hooks or part._forward_pre_hooks for part in module.modules()):
        return "it does not work when rebuilt, and it has hooks, which cannot be stored"
    said = str(error).partition("\n")[0]
    return f"it does not work when rebuilt: {type(error).__name__}: {said}"


def _varies(problem: Any, model: nn.Module, device: torch.device, real: Arguments) -> bool:
    """Whether new inputs give a new output. If all are recorded, a stored answer would pass."""

    def draw(seed: int) -> list[torch.Tensor]:
        torch.manual_seed(seed)
        given = problem.get_inputs(**problem.get_workloads()[0])
        given = tree_map_only(torch.Tensor, lambda tensor: tensor.to(device), given)
        args, kwargs = split_arguments(given)
        output = model(*args, **kwargs)
        return tensors_in(output) or tensors_in(given)

    try:
        first, second = draw(1), draw(2)
    except Exception as error:
        said = str(error).partition("\n")[0]
        raise CaptureError(f"it fails on drawn inputs: {type(error).__name__}: {said}") from None
    if _has_nan([*first, *second]) and not _has_nan(tensors_in(_result(model, real))):
        raise CaptureError("it gives NaN on drawn inputs, which lack a property of the real ones")
    return not all(map(torch.equal, first, second))


def _has_nan(tensors: list[torch.Tensor]) -> bool:
    return any(bool((tensor != tensor).any()) for tensor in tensors if is_dense(tensor))
