"""Whether a module's methods are the ones that were judged, whichever files they now lie in."""

import ast
import dis
import inspect
import sys
import textwrap
import types
from collections.abc import Iterator
from typing import Any, NamedTuple

from ._settings import MISSING

Steps = tuple[tuple[str, Any], ...]  # each is "." and a name, or "[]" and a key

_KNOWN_PACKAGES = {"torch", "numpy", *sys.stdlib_module_names}


class Code(NamedTuple):
    texts: list[str]
    # The way from a function to each value that it reads, by the function's number and a name.
    reads: dict[str, tuple[Any, Steps]]
    variables: set[str]  # the labels of those that are global data, and so may change


def code_of(owner: object, name: str) -> Code:
    """The source of a method, of those that it overrides, and of the functions that they name.

    PyTorch's own functions go by their names.
    """
    holders = (owner, *type(owner).__mro__)
    pending = [getattr(holder, "__dict__", {}).get(name) for holder in holders]
    seen, code = set(), Code([], {}, set())
    for wrapped in pending:  # which grows meanwhile
        function = wrapped.__func__ if isinstance(wrapped, classmethod) else wrapped
        function = inspect.unwrap(function) if callable(function) else None
        if not isinstance(function, types.FunctionType) or function in seen:
            continue
        seen.add(function)
        package = (function.__module__ or "").partition(".")[0]
        if package in _KNOWN_PACKAGES:
            code.texts.append(f"{package}.{function.__qualname__}")
            continue
        code.texts.append(_source_of(function))
        for read, steps in _reads_of(function):
            value, label = value_at(function, steps), f"{len(seen)} {read}"
            pending.append(value)
            if value is MISSING or isinstance(value, types.ModuleType | types.FunctionType):
                continue
            code.reads[label] = function, steps
            if steps[0][1] == "__globals__" and not callable(value):
                code.variables.add(label)
    return code


def value_at(owner: Any, steps: Steps) -> Any:
    for kind, key in steps:
        if kind == ".":
            owner = getattr(owner, key, MISSING)
        elif isinstance(owner, dict):
            owner = owner.get(key, MISSING)
        else:
            owner = owner[key] if isinstance(owner, tuple) else MISSING
    return owner


def same_code(ours: list[str], theirs: list[str]) -> bool:
    """Comments and formatting do not count."""
    return ours == theirs or [*map(_syntax_of, ours)] == [*map(_syntax_of, theirs)]


def _reads_of(function: types.FunctionType) -> Iterator[tuple[str, Steps]]:
    """`CONFIG.sizes["head"]` is a read of that item alone, so the rest of CONFIG may differ."""
    for name, *chain in sorted(set(_global_chains(function.__code__))):
        read, steps = name[1], [(".", "__globals__"), name]
        for kind, key in chain:
            if not _holds(value_at(function, tuple(steps)), kind, key):
                break
            read += f".{key}" if kind == "." else f"[{key!r}]"
            steps.append((kind, key))
        yield read, tuple(steps)
    for at, free in enumerate(function.__code__.co_freevars):
        yield free, ((".", "__closure__"), ("[]", at), (".", "cell_contents"))
    for at, _ in enumerate(function.__defaults__ or ()):
        yield f"its default {at + 1}", ((".", "__defaults__"), ("[]", at))
    for keyword in function.__kwdefaults__ or ():
        yield f"the default of {keyword}", ((".", "__kwdefaults__"), ("[]", keyword))


def _holds(owner: Any, kind: str, key: str) -> bool:
    """Whether it is stored there. What a method or a property gives depends on the whole owner."""
    if kind == "[]":
        return isinstance(owner, dict) and key in owner
    if isinstance(owner, types.ModuleType):
        return owner.__name__.partition(".")[0] not in _KNOWN_PACKAGES and key in vars(owner)
    found = inspect.getattr_static(owner, key, MISSING)
    return found is not MISSING and (
        isinstance(found, staticmethod) or not hasattr(found, "__get__")
    )


def _global_chains(code: types.CodeType) -> Iterator[Steps]:
    """Each global, with the attributes and the constant string keys that follow it."""
    instructions = [one for one in dis.get_instructions(code) if one.opname != "EXTENDED_ARG"]
    chain: list[tuple[str, Any]] = []
    rest = iter(enumerate(instructions))
    for at, one in rest:
        is_key = one.opname == "LOAD_CONST" and isinstance(one.argval, str)
        if chain and one.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            chain.append((".", one.argval))
        elif chain and is_key and _is_subscript(instructions[at + 1]):
            chain.append(("[]", one.argval))
            next(rest)
        else:
            if chain:
                yield tuple(chain)
            chain = [("[]", one.argval)] if one.opname == "LOAD_GLOBAL" else []
        if isinstance(one.argval, types.CodeType):
            yield from _global_chains(one.argval)


def _is_subscript(one: dis.Instruction) -> bool:
    return one.opname == "BINARY_SUBSCR" or (one.opname, one.argrepr) == ("BINARY_OP", "[]")


def _source_of(function: types.FunctionType) -> str:
    try:
        return textwrap.dedent(inspect.getsource(function))
    except OSError:  # it was made by `exec`
        return repr((function.__code__.co_code, function.__code__.co_names))


def _syntax_of(text: str) -> str:
    try:
        return ast.dump(ast.parse(text))
    except SyntaxError:  # a lambda comes with the rest of its line
        return text
