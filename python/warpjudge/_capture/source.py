"""Writes a module and its arguments as the text of a problem.

The module is set up attribute by attribute. Its constructor's arguments are not known, and the
model may have been cast or changed since it was constructed.
"""

import contextlib
import dataclasses
import enum
import functools
import inspect
import json
import keyword
import textwrap
import weakref
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from warpjudge._capture import CaptureError
from warpjudge._capture.definitions import Definitions
from warpjudge._capture.groups import Group, Workload, attributes_of
from warpjudge._capture.tensors import HELPERS, TensorWriter, number
from warpjudge._worker.operators import tensors_in

_COLUMNS = 100
_LONGEST_FIELD = 400  # of an object; longer ones are lists of labels and the like
_MOST_NESTING = 8

_HELPERS = HELPERS | {
    "_blank": '''
def _blank(kind, /, **attributes):
    """Makes an object without its constructor."""
    made = kind.__new__(kind)
    if isinstance(made, nn.Module):
        nn.Module.__init__(made)
    vars(made).update(attributes)
    return made
'''
}


@dataclasses.dataclass(frozen=True)
class Style:
    """The defaults give the shortest problem that is most like the model."""

    copies_code: bool = True
    has_objects: bool = False  # such as a configuration, which `forward` seldom reads
    varies_inputs: bool = False


class ProblemWriter:
    def __init__(self, folders: list[str], style: Style) -> None:
        self._style = style
        self._definitions = Definitions(folders, style.copies_code)
        self._tensors = TensorWriter()
        self._named: dict[int, str] = {}  # the expressions for what has been written already
        self._nesting = 0
        self.left_out: list[str] = []  # attributes, each with the cause

    def write(self, group: Group, workloads: list[Workload], folder: Path, name: str) -> str | None:
        """Writes NAME.py into the folder, and gives the name of its data file if it has one."""
        module, kind = group.module, type(group.module)
        try:
            base = self._definitions.name_of(kind)
        except CaptureError as error:
            raise CaptureError(f"it {error}") from None
        setup = ["nn.Module.__init__(self)", *self._setup(module, "self")]
        inputs = self._inputs(workloads)
        data = self._tensors.save(folder, name)
        more = f" and {len(group.paths) - 1} more" if len(group.paths) > 1 else ""
        origin = (group.paths[0] or "the model") + more
        listed = [f'{{"shape": "{one.label}", "calls": {len(one.places)}}},' for one in workloads]
        head = [
            '""' + json.dumps(f"{kind.__name__}, captured from {origin}.") + '""',
            "\n".join(self._definitions.imports).strip(),
            f'TARGET = "{kind.__module__}.{kind.__qualname__}"' + f'\nDATA = "{data}"' * bool(data),
        ]
        parts = [
            "\n\n".join(head),
            *self._definitions.copied.values(),
            self._definitions.quoted_source(module),
            _block(f"class Model({base}):", [_block("def __init__(self):", setup)]),
            _block("def get_init_inputs():", ["return []"]),
            _block(
                "def get_workloads():",
                [
                    '"""Each with how often one run of the model calls it."""',
                    _block("return [", listed),
                    "]",
                ],
            ),
            _block("def get_inputs(shape, calls):", inputs),
            *(text.strip() for name, text in _HELPERS.items() if name in self._tensors.helpers),
        ]
        (folder / f"{name}.py").write_text("\n\n\n".join(filter(None, parts)) + "\n", "utf-8")
        return data

    def has_copied_code(self) -> bool:
        return bool(self._definitions.copied)

    def _setup(self, module: nn.Module, path: str) -> list[str]:
        self._named[id(module)] = path
        lines = []
        for name, parameter in module._parameters.items():
            if parameter is None:
                lines.append(f'{path}.register_parameter("{name}", None)')
                continue
            frozen = "" if parameter.requires_grad else ", requires_grad=False"
            new = f"nn.Parameter({self._state(parameter, path, name, False)}{frozen})"
            lines.append(_assignment(path, name, self._named.get(id(parameter), new)))
            self._named.setdefault(id(parameter), _member(path, name))
        attributes = attributes_of(module)
        # As buffers, plain tensors follow the model to the judged device.
        loose = {name: t for name, t in attributes.items() if isinstance(t, torch.Tensor)}
        for name, buffer in (module._buffers | loose).items():
            is_table = name in module._non_persistent_buffers_set or name in loose
            values = "None" if buffer is None else self._state(buffer, path, name, is_table)
            items = [json.dumps(name), values, *["persistent=False"] * is_table]
            lines.append(_call(f"{path}.register_buffer", items))
        for name, child in module._modules.items():
            if child is None or id(child) in self._named:
                lines.append(_assignment(path, name, self._value(child)))
                continue
            try:
                lines.append(_assignment(path, name, self._blank(type(child), [])))
            except CaptureError as error:
                raise CaptureError(f"{_member(path, name)} {error}") from None
            lines += self._setup(child, _member(path, name))
        fields = {}
        for name in [name for name in attributes if name not in loose]:
            try:
                fields[name] = self._value(attributes[name], self._style.has_objects)
            except CaptureError as error:
                self.left_out.append(f"{_member(path, name)} {error}")
        if path == "self":
            return lines + [_assignment(path, name, value) for name, value in fields.items()]
        return [*lines, _call(f"vars({path}).update", _keywords(fields))]

    def _state(self, tensor: torch.Tensor, path: str, name: str, is_table: bool) -> str:
        try:
            return self._tensors.write(tensor, is_table)
        except CaptureError as error:
            raise CaptureError(f"{_member(path, name)} {error}") from None

    def _blank(self, kind: type, fields: list[str]) -> str:
        name = self._definitions.name_of(kind)
        self._tensors.helpers.add("_blank")
        return _call("_blank", [name, *fields])

    def _inputs(self, workloads: list[Workload]) -> list[str]:
        lines = []
        for workload in workloads:
            body = self._arguments(workload)
            is_last = workload is workloads[-1]
            lines += body if is_last else [_block(f'if shape == "{workload.label}":', body)]
        return lines

    def _arguments(self, workload: Workload) -> list[str]:
        args, kwargs = workload.arguments
        tensors, lines = tensors_in(args, kwargs), []
        self._named = {}
        for tensor, is_fixed in zip(tensors, workload.first.fixed, strict=True):
            if id(tensor) in self._named:
                continue
            try:
                text = self._tensors.write(tensor, is_fixed, self._style.varies_inputs)
            except CaptureError as error:
                raise CaptureError(f"one of its arguments {error}") from None
            if sum(other is tensor for other in tensors) > 1:
                lines.append(f"shared_{len(lines)} = {text}")
                text = lines[-1].partition(" ")[0]
            self._named[id(tensor)] = text
        items = [self._value(value) for value in args]
        if kwargs:
            items = [f"{place}: {item}" for place, item in enumerate(items)]
            items += [f"{json.dumps(key)}: {self._value(value)}" for key, value in kwargs.items()]
        opening, closing = "{}" if kwargs else "[]"
        return [*lines, _block(f"return {opening}", [f"{item}," for item in items]), closing]

    def _value(self, value: Any, takes_objects: bool = False) -> str:
        """The error's message has no subject."""
        if id(value) in self._named:
            return self._named[id(value)]
        if self._nesting == _MOST_NESTING:
            raise CaptureError("is nested too deeply")
        self._nesting += 1
        try:
            return self._new_value(value, takes_objects)
        finally:
            self._nesting -= 1

    def _new_value(self, value: Any, takes_objects: bool) -> str:
        inner = functools.partial(self._value, takes_objects=takes_objects)
        if isinstance(value, enum.Enum):
            return f"{self._definitions.name_of(type(value))}({inner(value.value)})"
        if isinstance(value, np.generic):
            return inner(value.item())
        if isinstance(value, float):
            return number(value)
        if isinstance(value, str):
            return json.dumps(value, ensure_ascii=False)
        if value is None or isinstance(value, int | complex | bytes | range | torch.dtype):
            return repr(value)
        if isinstance(value, torch.device):
            return f'torch.device("{value.type}")'
        if isinstance(value, torch.Tensor):
            return self._tensors.write(value, True)
        if isinstance(value, tuple):
            return f"({', '.join(map(inner, value))}{',' * (len(value) == 1)})"
        if isinstance(value, list):
            return f"[{', '.join(map(inner, value))}]"
        if isinstance(value, set | frozenset):
            return f"{type(value).__name__}([{', '.join(sorted(map(inner, value)))}])"
        if isinstance(value, dict):
            return "{" + ", ".join(f"{inner(k)}: {inner(v)}" for k, v in value.items()) + "}"
        if isinstance(value, weakref.ref) and id(value()) in self._named:
            return f"{self._definitions.name_of(weakref.ref)}({inner(value())})"
        if isinstance(value, functools.partial):
            items = [*map(inner, (value.func, *value.args)), f"**{inner(value.keywords)}"]
            return _call(self._definitions.name_of(functools.partial), items)
        if inspect.ismethod(value):
            return f"{inner(value.__self__)}.{value.__name__}"
        if inspect.isclass(value) or inspect.isroutine(value):
            return self._definitions.name_of(value)
        if not takes_objects or not hasattr(value, "__dict__") or isinstance(value, nn.Module):
            raise CaptureError(f"is a {type(value).__name__}, which cannot be stored")
        fields = {}
        for name, field in vars(value).items():
            # The problem is compared with the module afterwards, which shows if one was needed.
            with contextlib.suppress(CaptureError):
                if len(text := inner(field)) <= _LONGEST_FIELD or hasattr(field, "__dict__"):
                    fields[name] = text
        return self._blank(type(value), _keywords(fields))


def _is_name(name: str) -> bool:
    return name.isidentifier() and not keyword.iskeyword(name)


def _member(owner: str, name: str) -> str:
    return f"{owner}.{name}" if _is_name(name) else f"getattr({owner}, {json.dumps(name)})"


def _assignment(owner: str, name: str, value: str) -> str:
    if _is_name(name):
        return f"{owner}.{name} = {value}"
    return _call("setattr", [owner, json.dumps(name), value])


def _keywords(fields: dict[str, str]) -> list[str]:
    return [f"{k}={v}" if _is_name(k) else f"**{{{k!r}: {v}}}" for k, v in fields.items()]


def _block(opening: str, lines: list[str]) -> str:
    return opening + "\n" + textwrap.indent("\n".join(lines), "    ")


def _call(function: str, items: list[str]) -> str:
    room = _COLUMNS - 12  # a constructor's lines are indented twice, and their arguments thrice
    if len(line := f"{function}({', '.join(items)})") <= room:
        return line
    rows: list[str] = []
    for item in items:
        if rows and len(rows[-1]) + len(item) + 2 <= room:
            rows[-1] += f" {item},"
        else:
            rows.append(f"{item},")
    return _block(f"{function}(", rows) + "\n)"
