"""Finds a problem's size constants and rewrites them. The source is parsed, and not run."""

from __future__ import annotations

import ast
import math
import operator
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from warpjudge._outline import dotted, last_name

# These say what the operation is, although an input's shape may mention them.
_SETTING = re.compile(r"kernel|stride|padding|(^|_)pad($|_)|dilation|group|pool|axis|seed", re.I)
_BATCH = re.compile(r"batch|^bs?$", re.I)

# Calls that make a tensor, and which of their positional arguments give its shape.
_SHAPE_ARGUMENTS = {
    **dict.fromkeys(("rand", "randn", "zeros", "ones", "empty", "eye", "randperm"), slice(None)),
    **dict.fromkeys(("arange", "view", "reshape", "expand", "repeat"), slice(None)),
    **dict.fromkeys(("randint", "linspace", "normal", "uniform"), slice(-1, None)),
    "full": slice(1),
}
_ARITHMETIC: dict[type[ast.operator], Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: lambda a, b: a // b if b else 0,
    ast.Pow: lambda a, b: int(a**b) if 0 <= b < 64 else 0,
    ast.LShift: lambda a, b: a << b if 0 <= b < 64 else 0,
}

_GROWTH_STEPS = (2, 1.5, 1.25, 1.125)
_MOST_GROWTH = 4


@dataclass(frozen=True)
class Size:
    """A whole number that is written out at the top level, such as `4096` or `1024 * 2`."""

    name: str  # "ROWS", "shape[1]" or "height = width"
    value: int
    node: ast.expr


Powers = Counter[Size]  # an expression grows as the product of these sizes, each to its power
Change = dict[Size, int]


class Sizes:
    """Constants that are computed from others are left to follow them."""

    def __init__(self, text: str) -> None:
        self._text = text
        tree = ast.parse(text)
        self._functions = {f.name: f for f in tree.body if isinstance(f, ast.FunctionDef)}
        self._constants: dict[str, Powers] = {}
        self._found: list[Size] = []
        for statement in tree.body:
            if isinstance(statement, ast.Assign):
                self._bind(statement.targets, statement.value)
            elif isinstance(statement, ast.AnnAssign) and statement.value:
                self._bind([statement.target], statement.value)
        self._shapes = list(self._input_shapes())
        self.of_inputs = _resizable(size for shape in self._shapes for size in shape)
        self.of_constructor = _resizable(self._read_in("get_init_inputs"))
        self.group_counts = [size.value for size in self._found if "group" in size.name.lower()]

    def growth(self, change: Change) -> float:
        """By how much the input that grows most does."""
        return max(
            math.prod((change.get(s, s.value) / s.value) ** n for s, n in shape.items() if s.value)
            for shape in self._shapes
        )

    def rewritten(self, change: Change) -> str:
        lines = self._text.encode().split(b"\n")  # columns count bytes
        for size in sorted(change, key=_position, reverse=True):
            first, last = size.node.lineno - 1, (size.node.end_lineno or 0) - 1
            number = b"%d" % change[size]
            if last > first:
                number = b"(" + number + b"\n" * (last - first) + b")"
            before, after = (
                lines[first][: size.node.col_offset],
                lines[last][size.node.end_col_offset :],
            )
            lines[first : last + 1] = (before + number + after).split(b"\n")
        return b"\n".join(lines).decode()

    def _bind(self, targets: list[ast.expr], value: ast.expr) -> None:
        names = [target.id for target in targets if isinstance(target, ast.Name)]
        if len(names) == len(targets):
            self._constants |= dict.fromkeys(names, self._sizes_in(" = ".join(names), value))
            return
        match targets, value:
            case [ast.Tuple(parts)], ast.Tuple(values) if len(parts) == len(values):
                for part, part_value in zip(parts, values, strict=True):
                    self._bind([part], part_value)
            case [ast.Tuple(parts)], ast.Name(name):
                sizes = list(self._constants.get(name, ()))
                if len(sizes) == len(parts):
                    self._constants |= {
                        dotted(p): Powers([s]) for p, s in zip(parts, sizes, strict=True)
                    }

    def _sizes_in(self, name: str, value: ast.expr) -> Powers:
        if isinstance(value, ast.Tuple | ast.List):
            return _product(self._sizes_in(f"{name}[{i}]", v) for i, v in enumerate(value.elts))
        number = _whole_number(value)
        if number is None:
            return self._powers(value, {})
        self._found.append(Size(name, number, value))
        return Powers(self._found[-1:])

    def _powers(self, node: ast.AST, local: Mapping[str, Powers]) -> Powers:
        match node:
            case ast.Name(name):
                return local.get(name, self._constants.get(name, Powers()))
            case ast.BinOp(left, ast.Add() | ast.Sub(), right):
                return self._powers(left, local) | self._powers(right, local)
            case ast.BinOp(left, ast.FloorDiv() | ast.Div(), right):
                return self._powers(left, local) - self._powers(right, local)
            case ast.Subscript(whole, ast.Constant(int(index))):
                return Powers(list(self._powers(whole, local))[index:][:1])
            case ast.Subscript(whole, ast.UnaryOp(ast.USub(), ast.Constant(int(index)))):
                return Powers(list(self._powers(whole, local))[-index:][:1])
            case ast.keyword(keyword) if keyword != "size":
                return Powers()
        return _product(self._powers(child, local) for child in ast.iter_child_nodes(node))

    def _input_shapes(self) -> Iterator[Powers]:
        for function in self._reached_from("get_inputs"):
            local = {parameter.arg: Powers() for parameter in function.args.args}
            for node in _in_order_of_running(function):
                if isinstance(node, ast.Assign):
                    local |= self._assigned(node, local)
                elif isinstance(node, ast.Call):
                    yield _product(self._powers(part, local) for part in self._shape_of(node))

    def _assigned(self, statement: ast.Assign, local: Mapping[str, Powers]) -> dict[str, Powers]:
        pairs = [(target, statement.value) for target in statement.targets]
        match statement:
            case ast.Assign([ast.Tuple(parts)], ast.Tuple(values)):
                pairs = list(zip(parts, values, strict=False))
            case ast.Assign([ast.Tuple(parts)], value):
                sizes = self._powers(value, local)
                return {
                    dotted(part): Powers([size]) for part, size in zip(parts, sizes, strict=False)
                }
        return {dotted(target): self._powers(value, local) for target, value in pairs}

    def _shape_of(self, call: ast.Call) -> list[ast.expr]:
        name = last_name(call.func)
        # The file's own helpers, and PopcornBench's, are taken to be given sizes.
        if name in self._functions or name.startswith(("make_", "moe_")):
            return call.args
        if name not in _SHAPE_ARGUMENTS:
            return []
        named = [keyword.value for keyword in call.keywords if keyword.arg == "size"]
        return named or call.args[_SHAPE_ARGUMENTS[name]]

    def _reached_from(self, name: str) -> list[ast.FunctionDef]:
        reached = [self._functions[name]] if name in self._functions else []
        for function in reached:
            for called in filter(None, map(self._functions.get, _names_in(function))):
                if called not in reached:
                    reached.append(called)
        return reached

    def _read_in(self, function: str) -> Iterator[Size]:
        for reached in self._reached_from(function):
            for name in _names_in(reached):
                yield from self._constants.get(name, ())


def stress_sizes(text: str) -> list[dict[str, str]]:
    """Each tier's alternatives, from the boldest to the safest."""
    sizes = Sizes(text)
    free = [size for size in sizes.of_inputs if size not in sizes.of_constructor]
    named_batch = [size for size in sizes.of_inputs if _BATCH.search(size.name)]
    scopes = [sizes.of_inputs, free, (named_batch or free or sizes.of_inputs)[:1]]
    scopes = [scope for i, scope in enumerate(scopes) if scope and scope not in scopes[:i]]
    tiers = [("awkward", _awkward(scope)) for scope in scopes]
    tiers += [("larger", _larger(sizes, scope)) for scope in scopes]
    return [
        {"tier": tier, "changes": describe(change), "text": sizes.rewritten(change)}
        for tier, change in tiers
    ]


def describe(change: Change) -> str:
    return ", ".join(f"{size.name} = {change[size]}" for size in sorted(change, key=_position))


def _awkward(scope: list[Size]) -> Change:
    """Odd, so that no tile divides them, and all different, so that none can stand for another."""
    change: Change = {}
    for size in scope:
        step = -2 if size.value >= 32 else 2  # large ones go down, as memory may be full already
        value = size.value + (step if size.value % 2 else step // 2)
        while value in change.values():
            value += step
        change[size] = value
    return change


def _larger(sizes: Sizes, scope: list[Size]) -> Change:
    changes = [{size: math.ceil(size.value * step) for size in scope} for step in _GROWTH_STEPS]
    return next((c for c in changes if sizes.growth(c) <= _MOST_GROWTH), changes[-1])


def _resizable(sizes: Iterable[Size]) -> list[Size]:
    """A size of 1 stays, since it broadcasts."""
    return [
        size for size in dict.fromkeys(sizes) if size.value > 1 and not _SETTING.search(size.name)
    ]


def _whole_number(node: ast.expr) -> int | None:
    match node:
        case ast.Constant(int(value)) if not isinstance(value, bool):
            return value
        case ast.BinOp(left, operation, right) if type(operation) in _ARITHMETIC:
            a, b = _whole_number(left), _whole_number(right)
            return None if a is None or b is None else _ARITHMETIC[type(operation)](a, b)
    return None


def _product(factors: Iterable[Powers]) -> Powers:
    return sum(factors, Powers())


def _position(size: Size) -> tuple[int, int]:
    return size.node.lineno, size.node.col_offset


def _names_in(function: ast.FunctionDef) -> list[str]:
    return [node.id for node in _in_order_of_running(function) if isinstance(node, ast.Name)]


def _in_order_of_running(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        yield from _in_order_of_running(child)
    yield node
