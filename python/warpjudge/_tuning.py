"""Reads a candidate's `TUNE`, and finds the constants that it names. Nothing is run."""

import ast
from collections.abc import Iterator

_EXAMPLE = 'TUNE = {"BLOCK": [64, 128]}'


def parameters(text: str) -> list[dict[str, object]]:
    """Each with its values as source, and the bytes of the text that hold its present one."""
    try:
        tree = ast.parse(text)
    except SyntaxError as error:
        raise ValueError(f"line {error.lineno} has a syntax error: {error.msg}") from None
    assigned = list(_assignments(tree))
    table = next((value for name, value in reversed(assigned) if name == "TUNE"), None)
    if table is None:
        raise ValueError(f"it has no TUNE at its top level, such as {_EXAMPLE}")
    if not isinstance(table, ast.Dict) or not table.keys:
        raise ValueError(f"TUNE on line {table.lineno} must be written out, as in {_EXAMPLE}")
    starts = [0]
    for line in text.encode().split(b"\n"):
        starts.append(starts[-1] + len(line) + 1)

    found: dict[str, dict[str, object]] = {}
    for key, values in zip(table.keys, table.values, strict=True):
        if not isinstance(key, ast.Constant) or not isinstance(key.value, str):
            raise ValueError(f"a key of TUNE on line {values.lineno} is no name in quotes")
        present, wrapper = _value_of(key.value, assigned)
        found[key.value] = {
            "name": key.value,
            "values": _listed(key.value, values),
            "as_written": ast.unparse(present),
            "wrapper": wrapper,
            "begin": starts[present.lineno - 1] + present.col_offset,
            "end": starts[(present.end_lineno or 0) - 1] + (present.end_col_offset or 0),
        }
    return list(found.values())


def _assignments(tree: ast.Module) -> Iterator[tuple[str, ast.expr]]:
    def bind(target: ast.expr, value: ast.expr) -> Iterator[tuple[str, ast.expr]]:
        if isinstance(target, ast.Name):
            yield target.id, value
        elif isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
            for pair in zip(target.elts, value.elts, strict=False):
                yield from bind(*pair)

    for statement in tree.body:
        if isinstance(statement, ast.Assign):
            for target in statement.targets:
                yield from bind(target, statement.value)
        elif isinstance(statement, ast.AnnAssign) and statement.value:
            yield from bind(statement.target, statement.value)


def _value_of(name: str, assigned: list[tuple[str, ast.expr]]) -> tuple[ast.expr, str]:
    values = [value for target, value in assigned if target == name]
    if len(values) != 1:
        times = f"assigned {len(values)} times" if values else "not assigned"
        raise ValueError(f"TUNE names {name}, which is {times} at the top level")
    value = values[0]
    if sum(other is value for _, other in assigned) > 1:
        raise ValueError(f"{name} shares its assignment on line {value.lineno} with another name")
    # Triton's kernels can read only constants that are wrapped like this.
    if isinstance(value, ast.Call) and ast.unparse(value.func).endswith("constexpr") and value.args:
        return value.args[0], ast.unparse(value.func)
    return value, ""


def _listed(name: str, values: ast.expr) -> list[str]:
    items = values.elts if isinstance(values, ast.List | ast.Tuple) else []
    if not items or any(isinstance(item, ast.Starred) for item in items):
        raise ValueError(f"TUNE must list one or more values for {name}, as in {_EXAMPLE}")
    return list(dict.fromkeys(ast.unparse(item) for item in items))
