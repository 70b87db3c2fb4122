"""Writes a module's attribute or argument as an expression."""

import copyreg
import inspect
import json
import keyword
import textwrap
import weakref
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import torch
from torch import nn

from warpjudge._capture import CaptureError
from warpjudge._capture.definitions import Definitions
from warpjudge._capture.privacy import holds_text
from warpjudge._capture.tensors import TensorWriter, number

_ROOM = 88  # columns; a constructor's lines are indented twice, and their arguments thrice
_MOST_NESTING = 8
_LONGEST_FIELD = 400  # longer ones are lists of labels and the like

HELPERS = {
    "_blank": '''
def _blank(kind, /, **attributes):
    """Makes an object without its constructor."""
    made = kind.__new__(kind)
    if isinstance(made, nn.Module):
        nn.Module.__init__(made)
    vars(made).update(attributes)
    return made
''',
    "_restored": '''
def _restored(made, state, items=None, pairs=None):
    """Completes an object as `pickle` would."""
    import copy

    return copy._reconstruct(None, None, lambda: made, (), state, items, pairs)
''',
}


class ValueWriter:
    """Its errors' messages have no subject."""

    def __init__(
        self, definitions: Definitions, tensors: TensorWriter, read: Collection[str]
    ) -> None:
        """`read` names the attributes that the module has been seen to read."""
        self._definitions, self._tensors, self._read = definitions, tensors, read
        self.withheld: set[str] = set()
        self._open: list[int] = []  # the values that hold the current one
        self.named: dict[int, str] = {}  # the expressions for what has been written already

    def write(self, value: Any) -> str:
        if id(value) in self.named:
            return self.named[id(value)]
        if id(value) in self._open or len(self._open) == _MOST_NESTING:
            raise CaptureError("holds itself, or is nested too deeply")
        self._open.append(id(value))
        try:
            return self._new(value)
        finally:
            self._open.pop()

    def brief(self, value: Any) -> str:
        """Refuses objects and long values. `forward` seldom reads them, and they fill the file."""
        if isinstance(value, dict | list | tuple | set):
            for item in value.values() if isinstance(value, dict) else value:
                self.brief(item)
        elif hasattr(value, "__dict__") and not (id(value) in self.named or _is_code(value)):
            raise _unstorable(value)
        return self._short(value)

    def shareable(self, attributes: dict[str, Any]) -> dict[str, Any]:
        """Without text that is never read, which may be a key or a private path."""
        unread = {n for n, value in attributes.items() if n not in self._read and holds_text(value)}
        self.withheld |= unread
        return {name: value for name, value in attributes.items() if name not in unread}

    def blank(self, kind: type, fields: dict[str, str]) -> str:
        return call("_blank", [self._definitions.name_of(kind), *keywords(fields)])

    def _short(self, value: Any) -> str:
        if len(text := self.write(value)) > _LONGEST_FIELD and not hasattr(value, "__dict__"):
            raise CaptureError("is too long to be stored")
        return text

    def _new(self, value: Any) -> str:
        kind, write = type(value), self.write
        if isinstance(value, np.generic):
            return write(value.item())
        if kind is float:
            return number(value)
        if kind is str:
            return json.dumps(value, ensure_ascii=False) if value.isprintable() else repr(value)
        if value is None or kind in (bool, int, bytes, torch.dtype, torch.Size):
            return repr(value)
        if kind is torch.device:
            return f'torch.device("{value.type}")'
        if isinstance(value, torch.Tensor):
            return self._tensors.write(value, True)
        if kind is tuple:
            return f"({write(value[0])},)" if len(value) == 1 else call("", map(write, value))
        if kind is list:
            return call("", map(write, value), "[]")
        if kind in (set, frozenset):
            return f"{kind.__name__}({call('', sorted(map(write, value)), '[]') * bool(value)})"
        if kind is dict:
            return call("", (f"{write(k)}: {write(v)}" for k, v in value.items()), "{}")
        if kind is weakref.ref and id(value()) in self.named:
            return call(write(kind), [write(value())])
        if inspect.ismethod(value):
            return f"{write(value.__self__)}.{value.__name__}"
        return self._definitions.name_of(value) if _is_code(value) else self._object(value)

    def _object(self, value: Any) -> str:
        """By the recipe that it gives to `pickle`."""
        if isinstance(value, nn.Module) and list(value.parameters()):
            raise CaptureError("is a module outside it, with parameters of its own")
        try:
            recipe = value.__reduce_ex__(2)
        except Exception:
            raise _unstorable(value) from None
        if isinstance(recipe, str):
            return self._definitions.name_of(value, recipe)
        make, args, *more = recipe
        state, items, pairs = (*more, None, None, None)[:3]
        rest = [state, list(items or ()) or None, list(pairs or ()) or None]
        if make is not vars(copyreg)["__newobj__"]:
            made = call(self.write(make), map(self.write, args))
        elif args[1:] or any(rest[1:]) or type(state) is not dict or hasattr(value, "__setstate__"):
            made = call(f"{self.write(args[0])}.__new__", map(self.write, args))
        else:
            return self.blank(args[0], self._fields(state))
        while rest and rest[-1] is None:
            rest.pop()
        return call("_restored", [made, *map(self.write, rest)]) if rest else made

    def _fields(self, state: dict[str, Any]) -> dict[str, str]:
        fields = {}
        for name, field in self.shareable(state).items():
            try:
                fields[name] = self._short(field)
            except CaptureError:
                continue  # the problem is compared with the module, which shows if it was needed
        return fields


def _is_code(value: object) -> bool:
    return inspect.isclass(value) or inspect.isroutine(value)


def _unstorable(value: object) -> CaptureError:
    return CaptureError(f"holds a {type(value).__name__}, which cannot be stored")


def is_name(name: str) -> bool:
    return name.isidentifier() and not keyword.iskeyword(name)


def keywords(fields: dict[str, str]) -> list[str]:
    return [f"{k}={v}" if is_name(k) else f"**{{{k!r}: {v}}}" for k, v in fields.items()]


def block(opening: str, lines: list[str]) -> str:
    return opening + "\n" + textwrap.indent("\n".join(lines), "    ")


def call(function: str, items: Iterable[str], brackets: str = "()") -> str:
    """On one line if that fits."""
    opening, closing, items = function + brackets[0], brackets[1], list(items)
    if len(line := opening + ", ".join(items) + closing) <= _ROOM:
        return line
    rows: list[str] = []
    for item in items:
        if rows and len(rows[-1]) + len(item) + 2 <= _ROOM:
            rows[-1] += f" {item},"
        else:
            rows.append(f"{item},")
    return block(opening, rows) + "\n" + closing
