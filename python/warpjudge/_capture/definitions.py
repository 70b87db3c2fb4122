"""Makes the classes and functions that a problem names available in its file."""

import ast
import functools
import importlib
import inspect
import itertools
import os
import symtable
import sys
import textwrap
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from torch import nn

from warpjudge._capture import CaptureError

_TAKEN = {"Model", "ModelNew", "TARGET", "DATA", "get_inputs", "get_init_inputs", "get_workloads"}
_TAKEN |= {"_normal", "_recorded", "_blank", "_restored"}
_MOST_QUOTED = 12  # functions


class CannotCopyError(Exception):
    """The user's code has to be imported."""


class Definitions:
    """Installed code is imported. The user's own is copied, so that the problem stands alone."""

    def __init__(self, folders: list[str], copies: bool) -> None:
        self._folders, self._copies = folders, copies
        self.imports = {"import torch": None, "from torch import nn": None}  # an ordered set
        self.copied: dict[tuple[str, int], str] = {}  # statements, by their module and line
        self._meanings: dict[str, object] = {"torch": sys.modules["torch"], "nn": nn}
        self._visited: set[tuple[str, str]] = set()

    def name_of(self, thing: Any, own_name: str = "") -> str:
        """`own_name` is for an object that is neither a class nor a function."""
        module, path = _home_of(thing, own_name)
        first, dot, rest = path.partition(".")
        if module.__name__ == "builtins":
            return path
        for short in ("torch.nn", "torch", "torch.nn.functional"):
            if not dot and getattr(sys.modules[short], first, None) is thing:
                return f"{short}.{first}".removeprefix("torch." if "nn" in short else "")
        if self._copies and self._is_users(module):
            self._copy(module, first)
            return path
        if not module.__name__.replace(".", "").isidentifier():
            raise CaptureError(f"needs {module.__file__}, whose name cannot be imported")
        if self._is_users(module):
            folders = f"sys.path[:0] = {list(dict.fromkeys(self._folders))!r}"
            self.imports[f"import sys\n\n{folders}  # where the model's own code lies\n"] = None
        meaning, name = getattr(module, first), first
        while name in _TAKEN or self._meanings.setdefault(name, meaning) is not meaning:
            name += "_"
        alias = "" if name == first else f" as {name}"
        self.imports[f"from {module.__name__} import {first}{alias}"] = None
        return name + dot + rest

    def quoted_source(self, model: nn.Module) -> str:
        """Comments with each `forward` that is only imported, and the functions that it calls."""
        kinds = dict.fromkeys(type(module) for module in model.modules())
        others = [kind for kind in kinds if not kind.__module__.startswith("torch.")]
        pending: list[tuple[Any, type]] = [(k.forward, k) for k in (type(model), *others)]
        texts: dict[object, str] = {}
        for wrapped, kind in pending:  # which grows meanwhile
            function = _function_within(wrapped)
            if function is None or function in texts or len(texts) == _MOST_QUOTED:
                continue
            if any(name == function.__module__ for name, _ in self.copied):
                continue
            try:
                source = _without_docstring(textwrap.dedent(inspect.getsource(function)))
            except (OSError, SyntaxError):
                continue
            texts[function] = f"From {function.__module__}, {function.__qualname__}:\n\n{source}"
            for name in function.__code__.co_names:
                for found in (
                    function.__globals__.get(name),
                    inspect.getattr_static(kind, name, 0),
                ):
                    if getattr(_function_within(found), "__module__", "") == function.__module__:
                        pending.append((found, kind))
        lines = "\n\n".join(texts.values()).split("\n") if texts else []
        return "\n".join(f"# {line}".rstrip() for line in lines)

    def _is_users(self, module: ModuleType) -> bool:
        top = sys.modules[module.__name__.partition(".")[0]]
        places = getattr(top, "__path__", None) or [getattr(top, "__file__", None) or ""]
        return any(os.path.dirname(place) in self._folders for place in places)

    def _copy(self, module: ModuleType, name: str) -> None:
        """The statements that give the name its value, after those that they need."""
        if name not in vars(module) or (module.__name__, name) in self._visited:
            return  # a builtin, or one that is being copied
        self._visited.add((module.__name__, name))
        meaning = vars(module)[name]
        # A class that is called Model can be the base of the problem's.
        if name == "__file__" or (name in _TAKEN and name != "Model"):
            raise CannotCopyError
        if self._meanings.setdefault(name, meaning) is not meaning:
            raise CannotCopyError
        lines, statements = _parsed(module)
        binding = [statement for statement in statements if name in _bound_by(statement)]
        if not binding and not name.startswith("__"):
            raise CannotCopyError  # it comes from `import *`, or a function sets it
        for statement in binding:
            if isinstance(statement, ast.Import | ast.ImportFrom):
                self._copy_import(module, statement, name)
                continue
            if any(isinstance(node, ast.ImportFrom) and node.level for node in ast.walk(statement)):
                raise CannotCopyError
            rows = _rows_of(statement)
            if isinstance(meaning, type) and issubclass(meaning, nn.Module):
                rows = _without_constructor(statement, rows, lines)
            text = "\n".join(lines[row] for row in rows)
            for needed in _globals_in(symtable.symtable(text, "", "exec")):
                self._copy(module, needed)
            self.copied[module.__name__, rows[0]] = text
        if "annotations" in vars(module):
            self.imports = {"from __future__ import annotations\n": None} | self.imports

    def _copy_import(
        self, module: ModuleType, node: ast.Import | ast.ImportFrom, name: str
    ) -> None:
        meaning = vars(module)[name]
        if isinstance(meaning, ModuleType) and self._is_users(meaning):
            raise CannotCopyError
        for alias in (alias for alias in node.names if _name_from(alias) == name):
            line = f"import {ast.unparse(alias)}"
            if isinstance(node, ast.ImportFrom):
                relative = "." * node.level + (node.module or "")
                source = importlib.import_module(relative, module.__package__)
                if self._is_users(source):
                    if alias.asname:
                        raise CannotCopyError
                    return self._copy(source, name)
                line = f"from {source.__name__} {line}"
            self.imports[line] = None


def _home_of(thing: Any, own_name: str) -> tuple[ModuleType, str]:
    module = sys.modules.get(getattr(thing, "__module__", None) or "")
    # PyTorch's native functions have qualified names that lead nowhere.
    for path in (getattr(thing, "__qualname__", own_name), getattr(thing, "__name__", "")):
        found = functools.reduce(
            lambda owner, part: getattr(owner, part, None), path.split("."), module
        )
        if module is not None and found is thing:
            return module, path
    name = getattr(thing, "__qualname__", type(thing).__name__)
    raise CaptureError(f"needs {name}, which is not defined at the top level of a file")


@functools.cache
def _parsed(module: ModuleType) -> tuple[list[str], list[ast.stmt]]:
    try:
        source = inspect.getsource(module)
    except (OSError, TypeError):
        raise CannotCopyError from None
    statements = ast.parse(source).body
    return source.split("\n"), [s for s in statements if not _runs_only_as_script(s)]


def _rows_of(statement: ast.stmt) -> list[int]:
    first = min(node.lineno for node in (statement, *getattr(statement, "decorator_list", [])))
    return list(range(first - 1, statement.end_lineno or first))


def _without_constructor(statement: ast.stmt, rows: list[int], lines: list[str]) -> list[int]:
    """A problem never runs a module's own, which may name keys, paths and much other code."""
    body = statement.body if isinstance(statement, ast.ClassDef) else []
    for method in body if len(body) > 1 else []:
        if isinstance(method, ast.FunctionDef) and method.name == "__init__":
            own = _rows_of(method)
            blank = itertools.takewhile(
                lambda r: not lines[r].strip(), range(own[-1] + 1, rows[-1])
            )
            left_out = {*own, *blank}
            return [row for row in rows if row not in left_out]
    return rows


def _runs_only_as_script(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and "__main__" in ast.unparse(statement.test)


def _globals_in(scope: symtable.SymbolTable) -> Iterator[str]:
    """Not a local name, whose namesake at the top level may load a model or hold a secret."""
    yield from (s.get_name() for s in scope.get_symbols() if s.is_global() and s.is_referenced())
    for inner in scope.get_children():
        yield from _globals_in(inner)


def _name_from(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _bound_by(node: ast.AST) -> Iterator[str]:
    """Also a name whose attribute or item is assigned."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        yield node.name
    elif isinstance(node, ast.alias):
        yield _name_from(node)
    elif isinstance(getattr(node, "ctx", None), ast.Store):
        yield from (part.id for part in ast.walk(node) if isinstance(part, ast.Name))
    elif not isinstance(node, ast.comprehension):
        for child in ast.iter_child_nodes(node):
            yield from _bound_by(child)


def _function_within(wrapped: object) -> Any:
    """Libraries put decorators around a function, or make a module of it."""
    if isinstance(wrapped, nn.Module):
        cells = getattr(type(wrapped).forward, "__closure__", None) or ()
        wrapped = next(
            (c.cell_contents for c in cells if inspect.isfunction(c.cell_contents)), None
        )
    function = inspect.unwrap(wrapped) if callable(wrapped) else None
    return function if inspect.isfunction(function) else None


def _without_docstring(source: str) -> str:
    lines, function = source.rstrip().split("\n"), ast.parse(source).body[0]
    if isinstance(function, ast.FunctionDef) and ast.get_docstring(function):
        del lines[function.body[0].lineno - 1 : function.body[0].end_lineno]
    return "\n".join(lines)
