"""Keeps text that a module does not need out of its problem, since problems are passed around."""

import ast
import contextlib
import re
from collections.abc import Iterator

import torch
from torch import nn

from warpjudge._capture import CaptureError
from warpjudge._export.attributes import Attributes

_SECRET_NAME = re.compile(
    r"secret|passw|credential|(api|access|private)_?key|(hf|hub|api|auth|access|bearer)_?token|"
    r"^token$",
    re.IGNORECASE,
)
_SHORTEST_SECRET = 8


def holds_text(value: object) -> bool:
    if isinstance(value, dict | list | tuple | set):
        return any(map(holds_text, value.values() if isinstance(value, dict) else value))
    return type(value) in (str, bytes)


@contextlib.contextmanager
def noting_reads(module: nn.Module, names: set[str]) -> Iterator[None]:
    """Adds the names of the attributes that are read, also of submodules and of a `config`."""
    attributes = Attributes(module)
    try:
        with attributes.watching():
            yield
    finally:
        names.update(path[-1] for path in (*attributes.scalars, *attributes.texts))
        for part in module.modules():
            if isinstance(part, nn.RNNBase):  # which reads its strings when it is moved or copied
                names.update(vars(part))


@contextlib.contextmanager
def in_other_mode(module: nn.Module) -> Iterator[None]:
    """A call may fail there. Its buffers get their values back afterwards."""
    buffers = [(buffer, buffer.clone()) for buffer in module.buffers()]
    for part in module.modules():
        part.training = not part.training
    try:
        with contextlib.suppress(Exception):
            yield
    finally:
        for part in module.modules():
            part.training = not part.training
        for buffer, kept in buffers:
            if not torch.equal(buffer, kept):
                buffer.copy_(kept)


def without_unread_items(statements: list[str]) -> list[str]:
    """Shortens each global dict that the statements read only as `NAME["key"]`."""
    trees = [ast.parse(statement) for statement in statements]
    nodes = [node for tree in trees for node in ast.walk(tree)]
    keys = {
        node.value: node.slice.value
        for node in nodes
        if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant)
    }

    def shortened(statement: str, tree: ast.Module) -> str:
        match tree.body:
            case [
                ast.Assign([ast.Name() as target], ast.Dict() as items)
                | ast.AnnAssign(ast.Name() as target, _, ast.Dict() as items)
            ]:
                uses = [n for n in nodes if isinstance(n, ast.Name) and n.id == target.id]
                if any(use is not target and use not in keys for use in uses):
                    return statement
                read = {keys[use] for use in uses if use is not target}
                pairs = [
                    (key, value)
                    for key, value in zip(items.keys, items.values, strict=True)
                    if not isinstance(key, ast.Constant) or key.value in read
                ]
                if len(pairs) < len(items.keys):
                    items.keys, items.values = [k for k, _ in pairs], [v for _, v in pairs]
                    return ast.unparse(tree)
        return statement

    return list(map(shortened, statements, trees))


def require_no_secret(problem: str) -> None:
    """For what cannot be left out, such as a field of an object that the module reads whole."""
    for node in ast.walk(ast.parse(problem)):
        for name, value in _named_values(node):
            text = value.value if isinstance(value, ast.Constant) else None
            if (
                isinstance(text, str)
                and len(text) >= _SHORTEST_SECRET
                and _SECRET_NAME.search(name)
            ):
                raise CaptureError(
                    f"its problem would hold the value of {name}, which looks like a secret. "
                    "Keep that apart from what the module uses"
                )


def _named_values(node: ast.AST) -> list[tuple[str, ast.expr | None]]:
    match node:
        case ast.keyword(str() as name, value):
            return [(name, value)]
        case ast.Assign([target, *_], value):
            return [(ast.unparse(target), value)]
        case ast.AnnAssign(target, _, given):
            return [(ast.unparse(target), given)]
        case ast.Dict(keys, values):
            pairs = zip(keys, values, strict=True)
            return [(str(key.value), item) for key, item in pairs if isinstance(key, ast.Constant)]
    return []
