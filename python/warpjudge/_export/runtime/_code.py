"""Whether a module's methods are the ones that were judged, whichever files they now lie in."""

import ast
import dis
import inspect
import sys
import textwrap
import types
from collections.abc import Iterator

from ._settings import SCALARS


def code_of(owner: object, name: str) -> list[str]:
    """The source of a method, of those that it overrides, and of the functions that they name.

    The constants that they read are listed too. PyTorch's own functions go by their names.
    """
    holders = (owner, *type(owner).__mro__)
    pending = [getattr(holder, "__dict__", {}).get(name) for holder in holders]
    seen, texts = set(), []
    for wrapped in pending:  # which grows meanwhile
        function = wrapped.__func__ if isinstance(wrapped, classmethod) else wrapped
        function = inspect.unwrap(function) if callable(function) else None
        if not isinstance(function, types.FunctionType) or function in seen:
            continue
        seen.add(function)
        package = (function.__module__ or "").partition(".")[0]
        if package == "torch" or package in sys.stdlib_module_names:
            texts.append(f"{package}.{function.__qualname__}")
            continue
        around = [
            *(function.__globals__.get(one) for one in _globals_in(function.__code__)),
            *(cell.cell_contents for cell in function.__closure__ or ()),
            *(function.__defaults__ or ()),
        ]
        texts += [_source_of(function), repr([v for v in around if type(v) in SCALARS])]
        pending += around
    return texts


def same_code(ours: list[str], theirs: list[str]) -> bool:
    """Comments and formatting do not count."""
    return ours == theirs or [*map(_syntax_of, ours)] == [*map(_syntax_of, theirs)]


def _globals_in(code: types.CodeType) -> list[str]:
    def names(code: types.CodeType) -> Iterator[str]:
        for instruction in dis.get_instructions(code):
            if instruction.opname == "LOAD_GLOBAL":
                yield instruction.argval
            elif isinstance(instruction.argval, types.CodeType):
                yield from names(instruction.argval)

    return sorted(set(names(code)))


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
