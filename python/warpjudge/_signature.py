"""Describes a function's parameters, for `warpjudge init`. The file is read, and not run."""

import ast
from pathlib import Path


def describe(path: str, name: str) -> dict[str, object]:
    body = ast.parse(Path(path).read_bytes(), path).body
    functions = {node.name: node for node in body if isinstance(node, ast.FunctionDef)}
    if name not in functions:
        raise LookupError(f"it defines no function {name}; it has {', '.join(functions) or 'none'}")
    arguments = functions[name].args
    if arguments.vararg or None in arguments.kw_defaults:
        raise LookupError(f"{name} must take a fixed number of positional arguments")
    positional = [*arguments.posonlyargs, *arguments.args]
    defaults = [None] * (len(positional) - len(arguments.defaults)) + [*arguments.defaults]
    return {
        "parameters": [_parameter(*pair) for pair in zip(positional, defaults, strict=True)],
        "has_get_inputs": "get_inputs" in functions,
    }


def _parameter(parameter: ast.arg, default: ast.expr | None) -> dict[str, object]:
    annotation = ast.unparse(parameter.annotation) if parameter.annotation else ""
    try:
        value = None if default is None else ast.literal_eval(default)
    except ValueError:
        value = None
    is_number = isinstance(value, int | float)
    kind = annotation if annotation in ("int", "float", "bool") else type(value).__name__
    return {
        "name": parameter.arg,
        "kind": kind if kind in ("int", "float", "bool") else "tensor",
        "example": repr(value) if is_number else None,
        "has_default": default is not None,
    }
