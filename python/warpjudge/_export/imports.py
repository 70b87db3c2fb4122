"""Sorts what a kernel has imported into the user's own modules and installed requirements."""

import ast
import functools
import importlib.metadata
import os
import re
import sys
import sysconfig
from pathlib import Path

from warpjudge._export.calls import CannotExport

_JUDGED_FILES = {"warpjudge_problem", "warpjudge_candidate"}


def sort_modules(names: set[str]) -> tuple[dict[str, str], list[str]]:
    """The folder that holds each top-level one of the user's, and the paths of installed ones."""
    usual = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
    usual += (os.environ["TRITON_CACHE_DIR"],)  # from which Triton loads its launchers
    folders, installed = {}, []
    for name in names - _JUDGED_FILES - sys.stdlib_module_names:
        members = getattr(sys.modules[name], "__dict__", {})
        place = next(iter(members.get("__path__") or ()), members.get("__file__"))
        if "." in name or not isinstance(place, str) or place.startswith(usual):
            continue
        folder = os.path.dirname(os.path.abspath(place))
        if name in _distributions(folder):
            installed.append(os.path.abspath(place))
        else:
            folders[name] = folder
    return folders, installed


def requirements(judged_texts: list[str], own: dict[str, str]) -> list[str]:
    """What those files and the user's own modules have imported, beside PyTorch."""
    texts: list[str | bytes] = [*judged_texts]
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__") or ""
        if name.partition(".")[0] in own and file.endswith(".py"):
            texts.append(Path(file).read_bytes())
    nodes = [node for text in texts for node in ast.walk(ast.parse(text))]
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [n.module or "" for n in nodes if isinstance(n, ast.ImportFrom) and not n.level]
    tops = {name.partition(".")[0] for name in names} & set(sys.modules)
    required = {"numpy"}
    for top in tops - set(own) - sys.stdlib_module_names - {"torch", "numpy"}:
        if top == "kernelbench":
            raise CannotExport("it imports kernelbench, which only the judge stands in for")
        found = (name for folder in sys.path for name in _distributions(folder).get(top, []))
        required.add(next(found, top))
    if any("cpp_extension" in str(text) for text in texts):
        required |= {"ninja", "setuptools"}
    return sorted(required)


@functools.cache
def _distributions(folder: str) -> dict[str, list[str]]:
    """For each top-level module that an installer has put there, the names to install it by."""
    found: dict[str, list[str]] = {}
    for distribution in importlib.metadata.distributions(path=[folder]):
        lines = (distribution.read_text("RECORD") or "").splitlines()
        for top in {re.split("[/.,]", line, maxsplit=1)[0] for line in lines}:
            found.setdefault(top, []).append(distribution.name)
    return found
