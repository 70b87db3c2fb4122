"""Describes a function or a module class, for `warpjudge init`. The file is read, and not run."""

import ast
import math
import re
from collections.abc import Iterator
from pathlib import Path

from warpjudge._outline import dotted, last_name

Described = dict[str, object]

_KINDS = ("int", "float", "bool", "str")
_LAYERS_WITHOUT_BIAS = re.compile(r"Embedding(Bag)?|RMSNorm|PReLU")
_LAYERS_WITH_BIAS = re.compile(r"Linear|Conv(Transpose)?\dd|(Layer|Group)Norm|BatchNorm\dd")


def describe(path: str, name: str) -> Described:
    tree = ast.parse(Path(path).read_bytes(), path)
    defined = {n.name: n for n in tree.body if isinstance(n, ast.FunctionDef | ast.ClassDef)}
    if name not in defined:
        others = ", ".join(defined) or "none"
        raise LookupError(f"it defines no function or class {name}; it has {others}")
    node = defined[name]
    is_class = isinstance(node, ast.ClassDef)
    constructors = list(_methods(node, "__init__", defined))
    forward = next(_methods(node, "forward", defined), None) if is_class else node
    if not isinstance(forward, ast.FunctionDef):
        raise LookupError(f"the file has no forward method for {name}")
    parameters = _parameters(forward, is_class)
    if is_class and parameters and parameters[0]["name"] == "ctx":
        raise LookupError(f"{name} is no module; name a function that calls {name}.apply")
    if forward.args.vararg:
        raise LookupError(f"{name} must name its arguments, and takes *{forward.args.vararg.arg}")
    signature = constructors[0].args if constructors else None
    return {
        "is_class": is_class,
        "parameters": parameters,
        "takes_other_names": forward.args.kwarg is not None,
        "constructor": _parameters(constructors[0], True) if constructors else [],
        "constructor_takes_other_names": signature is None or signature.kwarg is not None,
        "chooses_dtype": any("dtype" in ast.unparse(one) for one in constructors),
        "members": [member for one in reversed(constructors) for member in _members(one)],
        "results": _count_results(forward),
        "functions": [key for key, value in defined.items() if isinstance(value, ast.FunctionDef)],
        "drawn": _drawn(defined.get("get_inputs")),
        **_place_in_package(Path(path).resolve(), tree),
    }


def _methods(
    node: ast.AST, name: str, defined: dict[str, ast.FunctionDef | ast.ClassDef]
) -> Iterator[ast.FunctionDef]:
    """The class's own, and then those of its bases in this file."""
    classes = [node] if isinstance(node, ast.ClassDef) else []
    for one in classes:
        yield from (m for m in one.body if isinstance(m, ast.FunctionDef) and m.name == name)
        bases = (defined.get(dotted(base)) for base in one.bases)
        classes += [b for b in bases if isinstance(b, ast.ClassDef) and b not in classes]


def _parameters(function: ast.FunctionDef, is_method: bool) -> list[Described]:
    arguments = function.args
    positional = [*arguments.posonlyargs, *arguments.args]
    defaults = [None] * (len(positional) - len(arguments.defaults)) + [*arguments.defaults]
    pairs = zip([*positional, *arguments.kwonlyargs], defaults + arguments.kw_defaults, strict=True)
    return [
        _parameter(parameter, default) | {"is_keyword_only": parameter in arguments.kwonlyargs}
        for parameter, default in pairs
    ][is_method:]


def _parameter(parameter: ast.arg, default: ast.expr | None) -> Described:
    annotation = ast.unparse(parameter.annotation) if parameter.annotation else ""
    annotation = re.sub(r"(typing\.)?Optional\[|[]'| ]|None", "", annotation)
    try:
        value = None if default is None else ast.literal_eval(default)
    except ValueError:
        value = None
    is_number = isinstance(value, int | float) and math.isfinite(value)
    kind = annotation if annotation in _KINDS else type(value).__name__
    return {
        "name": parameter.arg,
        "kind": kind if kind in _KINDS else "tensor",
        "example": repr(value) if is_number else None,
        "has_default": default is not None,
    }


def _members(constructor: ast.FunctionDef) -> Iterator[Described]:
    """The tensors that a module always has, and the arguments that it keeps."""
    arguments = {node.arg for node in ast.walk(constructor.args) if isinstance(node, ast.arg)}
    for statement in constructor.body:
        match statement:
            case ast.Expr(ast.Call(ast.Attribute(_, method), [ast.Constant(str(name)), held, *_])):
                is_none = isinstance(held, ast.Constant)
                if method in ("register_buffer", "register_parameter") and not is_none:
                    yield {"path": name, "argument": None}
            case ast.Assign([ast.Attribute(ast.Name("self"), name)], value) | ast.AnnAssign(
                ast.Attribute(ast.Name("self"), name), _, value
            ):
                if isinstance(value, ast.Name) and value.id in arguments:
                    yield {"path": name, "argument": value.id}
                elif isinstance(value, ast.Call):
                    for ending in _tensors(value):
                        yield {"path": name + ending, "argument": None}


def _tensors(call: ast.Call) -> list[str]:
    made = last_name(call.func)
    if made in ("Parameter", "Buffer"):
        return [""]
    unsure = {k.arg for k in call.keywords if ast.unparse(k.value) != "True"}
    if unsure & {"affine", "elementwise_affine"}:
        return []
    if _LAYERS_WITH_BIAS.fullmatch(made):
        return [".weight"] if "bias" in unsure else [".weight", ".bias"]
    return [".weight"] if _LAYERS_WITHOUT_BIAS.fullmatch(made) else []


def _returned(function: ast.AST | None) -> ast.expr | None:
    last = function.body[-1] if isinstance(function, ast.FunctionDef) else None
    return last.value if isinstance(last, ast.Return) else None


def _count_results(function: ast.FunctionDef) -> int:
    """0 if the text does not show it."""
    value = _returned(function)
    if isinstance(value, ast.Tuple | ast.List):
        return len(value.elts)
    return 1 if isinstance(value, ast.BinOp) else 0


def _drawn(get_inputs: ast.AST | None) -> list[object] | None:
    """The places and then the names of what it returns, if the text shows them."""
    match _returned(get_inputs):
        case ast.List(items) | ast.Tuple(items):
            if not any(isinstance(item, ast.Starred) for item in items):
                return list(range(len(items)))
        case ast.Dict(keys) if all(isinstance(key, ast.Constant) for key in keys):
            values = [key.value for key in keys if isinstance(key, ast.Constant)]
            names = [value for value in values if isinstance(value, str)]
            return [*range(len(values) - len(names)), *names]
    return None


def _place_in_package(file: Path, tree: ast.Module) -> Described:
    """A file that imports from its own package must be imported as a part of it."""
    nodes = list(ast.walk(tree))
    selective = [node for node in nodes if isinstance(node, ast.ImportFrom)]
    imported = [node.module or "" for node in selective]
    imported += [alias.name for n in nodes if isinstance(n, ast.Import) for alias in n.names]
    level = max((node.level for node in selective), default=0)
    if level >= len(file.parents):
        raise LookupError("a relative import in it leads above the root folder")
    depth = level
    while depth + 1 < len(file.parents) and (file.parents[depth] / "__init__.py").exists():
        depth += 1
    parts = file.with_suffix("").parts[-depth - 1 :]
    if not level and not (depth and any(name.split(".")[0] == parts[0] for name in imported)):
        return {"package": None, "module": ""}
    module = ".".join(parts).removesuffix(".__init__")
    return {"package": str(file.parents[depth - 1]), "module": module}
