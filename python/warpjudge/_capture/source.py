"""Writes a module and its arguments as the text of a problem.

The module is set up attribute by attribute. Its constructor's arguments are not known, and the
model may have been cast or changed since it was constructed.
"""

import contextlib
import dataclasses
import json
from collections.abc import Iterator
from pathlib import Path

import torch
from torch import nn

from warpjudge._capture import CaptureError, privacy, tensors, values
from warpjudge._capture.definitions import Definitions
from warpjudge._capture.groups import Group, Workload, attributes_of
from warpjudge._capture.values import block, call, is_name, keywords
from warpjudge._worker.operators import tensors_in

_HELPERS = tensors.HELPERS | values.HELPERS


@dataclasses.dataclass(frozen=True)
class Style:
    """The defaults give the shortest problem that is most like the model."""

    copies_code: bool = True
    has_objects: bool = False  # such as a configuration
    varied: int = 0  # which argument is drawn though it is a table or indices; 1 is the largest
    read: frozenset[str] = frozenset()  # the attributes whose text is needed


class ProblemWriter:
    def __init__(self, folders: list[str], style: Style) -> None:
        self._style = style
        self._definitions = Definitions(folders, style.copies_code)
        self._tensors = tensors.TensorWriter()
        self._values = values.ValueWriter(self._definitions, self._tensors, style.read)
        self.withheld = self._values.withheld  # the attributes whose text was not
        self.left_out: dict[str, str] = {}  # attributes, each with the cause

    def write(self, group: Group, workloads: list[Workload], folder: Path, name: str) -> str | None:
        """Writes NAME.py into the folder, and gives the name of its data file if it has one."""
        module, kind = group.module, type(group.module)
        with _subject("it"):
            base = self._definitions.name_of(kind)
        setup = ["nn.Module.__init__(self)", *self._setup(module, "self")]
        inputs = [block(f'if shape == "{w.label}":', self._inputs(w)) for w in workloads[:-1]]
        inputs += self._inputs(workloads[-1])
        listed = [f'{{"shape": "{one.label}", "calls": {len(one.places)}}},' for one in workloads]
        explained = '"""Each with how often one run of the model calls it."""'
        own = [
            block(f"class Model({base}):", [block("def __init__(self):", setup)]),
            block("def get_init_inputs():", ["return []"]),
            block("def get_workloads():", [explained, block("return [", listed), "]"]),
            block("def get_inputs(shape, calls):", inputs),
        ]
        data = self._tensors.save(folder, name)
        more = f" and {len(group.paths) - 1} more" if len(group.paths) > 1 else ""
        summary = f"{kind.__name__}, captured from {group.paths[0] or 'the model'}{more}."
        head = [
            f'""{json.dumps(summary, ensure_ascii=False)}""',
            "\n".join(self._definitions.imports).strip(),
            f'TARGET = "{kind.__module__}.{kind.__qualname__}"' + f'\nDATA = "{data}"' * bool(data),
        ]
        parts = [
            "\n\n".join(head),
            *privacy.without_unread_items([*self._definitions.copied.values()]),
            self._definitions.quoted_source(module),
            *own,
            *(text.strip() for helper, text in _HELPERS.items() if f"{helper}(" in "".join(own)),
        ]
        text = "\n\n\n".join(filter(None, parts)) + "\n"
        privacy.require_no_secret(text)
        (folder / f"{name}.py").write_text(text, "utf-8")
        return data

    def has_copied_code(self) -> bool:
        return bool(self._definitions.copied)

    def _setup(self, module: nn.Module, path: str) -> list[str]:
        named, lines = self._values.named, []
        named[id(module)] = path
        for name, parameter in module._parameters.items():
            if parameter is None:
                lines.append(f'{path}.register_parameter("{name}", None)')
                continue
            with _subject(_member(path, name)):
                drawn = self._tensors.write(parameter, False)
            new = f"nn.Parameter({drawn}{', requires_grad=False' * (not parameter.requires_grad)})"
            lines.append(_assignment(path, name, named.get(id(parameter), new)))
            named.setdefault(id(parameter), _member(path, name))
        attributes = self._values.shareable(attributes_of(module))
        # As buffers, plain tensors follow the model to the judged device.
        loose = {name: t for name, t in attributes.items() if isinstance(t, torch.Tensor)}
        for name, buffer in (module._buffers | loose).items():
            is_table = name in module._non_persistent_buffers_set or name in loose
            with _subject(_member(path, name)):
                text = "None" if buffer is None else self._tensors.write(buffer, is_table)
            items = [json.dumps(name), text, *["persistent=False"] * is_table]
            lines.append(call(f"{path}.register_buffer", items))
        for name, child in module._modules.items():
            if child is None or id(child) in named:
                lines.append(_assignment(path, name, self._values.write(child)))
                continue
            with _subject(_member(path, name)):
                lines.append(_assignment(path, name, self._values.blank(type(child), {})))
            lines += self._setup(child, _member(path, name))
        fields, write = {}, self._values.write if self._style.has_objects else self._values.brief
        for name in [name for name in attributes if name not in loose]:
            try:
                fields[name] = write(attributes[name])
            except CaptureError as error:
                self.left_out[name] = f"{_member(path, name)} {error}"
        if path == "self":
            return lines + [_assignment(path, name, value) for name, value in fields.items()]
        return [*lines, call(f"vars({path}).update", keywords(fields))]

    def _inputs(self, workload: Workload) -> list[str]:
        args, kwargs = workload.arguments
        given, named = tensors_in(args, kwargs), self._values.named
        lines: list[str] = []
        varied = sorted(given, key=lambda tensor: -tensor.numel())[: self._style.varied][-1:]
        named.clear()
        for tensor, is_fixed in zip(given, workload.first.fixed, strict=True):
            if id(tensor) in named:
                continue
            with _subject("one of its arguments"):
                text = self._tensors.write(tensor, is_fixed, id(tensor) in map(id, varied))
            if sum(other is tensor for other in given) > 1:
                lines.append(f"shared_{len(lines)} = {text}")
                text = lines[-1].partition(" ")[0]
            named[id(tensor)] = text
        write = self._values.write
        if not kwargs:
            return [*lines, block("return [", [f"{write(value)}," for value in args]), "]"]
        pairs = (*enumerate(args), *kwargs.items())
        return [*lines, block("return {", [f"{write(k)}: {write(v)}," for k, v in pairs]), "}"]


@contextlib.contextmanager
def _subject(subject: str) -> Iterator[None]:
    try:
        yield
    except CaptureError as error:
        raise CaptureError(f"{subject} {error}") from None


def _member(owner: str, name: str) -> str:
    return f"{owner}.{name}" if is_name(name) else f"getattr({owner}, {json.dumps(name)})"


def _assignment(owner: str, name: str, value: str) -> str:
    if is_name(name):
        return f"{owner}.{name} = {value}"
    return call("setattr", [owner, json.dumps(name), value])
