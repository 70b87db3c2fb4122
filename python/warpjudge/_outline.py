"""The part of a candidate's syntax tree that judging can reach, indexed for the static check.

Nothing here recurses, since a tree may be deeper than Python's stack.
"""

from __future__ import annotations

import ast

TYPE_CHECKING = False  # importing `typing` would take a tenth of the check's time
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import TypeVar

    Node = TypeVar("Node", bound=ast.AST)

# A candidate may use its problem's imports, and nearly every problem has these.
_USUAL_IMPORTS = {"torch": "torch", "nn": "torch.nn", "F": "torch.nn.functional"}
_DEFINITIONS = (ast.FunctionDef, ast.ClassDef)


class Outline:
    def __init__(self, tree: ast.Module) -> None:
        self._nodes: dict[type[ast.AST], list[ast.AST]] = {}
        self._parents: dict[ast.AST, ast.AST] = {}
        self._index(tree)
        self._imports = dict(_USUAL_IMPORTS)
        self.modules: set[str] = set()  # the top-level names of those that it imports
        self._read_imports()
        self._bindings: dict[str, list[ast.expr | None]] = {}
        self._read_bindings()
        self._parameters = {parameter.arg for parameter in self.all(ast.arg)}
        self._shadowed = {
            name
            for name in self._imports
            if not all(isinstance(value, ast.Constant) for value in self.values_of(name))
        }
        # A list whose method is called may have changed.
        self._owners = {
            n.value.id for n in self.all(ast.Attribute) if isinstance(n.value, ast.Name)
        }
        self.words = {name.id for name in self.all(ast.Name)}
        self.words |= {attribute.attr for attribute in self.all(ast.Attribute)}

    def all(self, kind: type[Node]) -> list[Node]:
        return self._nodes.get(kind, [])  # type: ignore[return-value]

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self._parents:
            node = self._parents[node]
            yield node

    def values_of(self, name: str) -> list[ast.expr | None]:
        """All that is assigned to "x" or "self.x"; None where that is no one expression."""
        return self._bindings.get(name, [])

    def imported(self, node: ast.AST) -> str:
        """Such as "torch.nn.functional.relu" for `F.relu`. Empty unless it starts at an import."""
        root, dot, rest = dotted(node).partition(".")
        # `except ImportError: triton = None` does not make it another thing.
        if root not in self._imports or root in self._shadowed:
            return ""
        return self._imports[root] + dot + rest

    def is_parameter(self, node: ast.AST) -> bool:
        return isinstance(node, ast.Name) and node.id != "self" and node.id in self._parameters

    def holds(self, node: ast.AST, module_prefix: str) -> bool:
        """Whether a variable is made by calling something from that module."""
        return any(
            isinstance(value, ast.Call) and self.imported(value.func).startswith(module_prefix)
            for value in self.values_of(dotted(node))[:1]
        )

    def runs_in_every_forward(self, statement: ast.stmt) -> bool:
        parent = self._parents.get(statement)
        return isinstance(parent, ast.FunctionDef) and parent.name == "forward"

    def strings(self, node: ast.expr | None) -> list[str] | None:
        """A literal string or list of them, through names that are bound once. None if unsure."""
        node = self._only_value(node)
        items = node.elts if isinstance(node, ast.List | ast.Tuple) else [node]
        values = [self._only_value(item) for item in items]
        texts = [
            v.value for v in values if isinstance(v, ast.Constant) and isinstance(v.value, str)
        ]
        return texts if len(texts) == len(values) else None

    def _only_value(self, node: ast.expr | None) -> ast.expr | None:
        if not isinstance(node, ast.Name):
            return node
        values = self.values_of(node.id)
        return values[0] if len(values) == 1 and node.id not in self._owners else None

    def _index(self, tree: ast.Module) -> None:
        """Leaves out `__main__` blocks, and top-level definitions that nothing else names."""
        waiting: dict[str, list[ast.AST]] = {}
        pending: list[ast.AST] = []
        for statement in tree.body:
            if isinstance(statement, _DEFINITIONS) and not statement.decorator_list:
                waiting.setdefault(statement.name, []).append(statement)
            else:
                pending.append(statement)
        for name in ["ModelNew"] if "ModelNew" in waiting else list(waiting):
            pending += waiting.pop(name)
        while pending:
            node = pending.pop()
            self._nodes.setdefault(type(node), []).append(node)
            if isinstance(node, ast.Name):
                pending += waiting.pop(node.id, [])
                continue
            for child in _children_that_run(node):
                self._parents[child] = node
                pending.append(child)

    def _read_imports(self) -> None:
        for plain in self.all(ast.Import):
            for alias in plain.names:
                root = alias.name.partition(".")[0]
                self._imports[alias.asname or root] = alias.name if alias.asname else root
                self.modules.add(root)
        for selective in self.all(ast.ImportFrom):
            self.modules.add((selective.module or "").partition(".")[0])
            for alias in selective.names:
                self._imports[alias.asname or alias.name] = f"{selective.module}.{alias.name}"

    def _read_bindings(self) -> None:
        targets: list[ast.Name | ast.Attribute] = [*self.all(ast.Name), *self.all(ast.Attribute)]
        for target in targets:
            if isinstance(target.ctx, ast.Store) and (name := dotted(target)):
                parent = self._parents[target]
                value = parent.value if isinstance(parent, ast.Assign | ast.AnnAssign) else None
                self._bindings.setdefault(name, []).append(value)
        for parameter in self.all(ast.arg):
            self._bindings.setdefault(parameter.arg, []).append(None)


def dotted(node: ast.AST) -> str:
    """The text of `a.b.c`. Empty for any other kind of expression."""
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return ".".join([node.id, *reversed(parts)]) if isinstance(node, ast.Name) else ""


def last_name(node: ast.AST) -> str:
    """The `c` of `a().b.c`, or of `c`."""
    return node.attr if isinstance(node, ast.Attribute) else dotted(node)


def walk(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    return (inner for node in nodes for inner in ast.walk(node))


def _children_that_run(node: ast.AST) -> Iterable[ast.AST]:
    match node:
        case ast.If(
            ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant("__main__")])
            | ast.Compare(ast.Constant("__main__"), [ast.Eq()], [ast.Name("__name__")])
        ):
            return node.orelse
    return ast.iter_child_nodes(node)
