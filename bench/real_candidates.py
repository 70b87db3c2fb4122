"""Reads the run folders of a KernelBench checkout: candidates, and whether they compiled there."""

import ast
import json
import random
import re
import warnings
from dataclasses import dataclass
from pathlib import Path

# A candidate is run, so one that imports anything else is left out.
_HARMLESS_IMPORTS = {"torch", "math", "itertools", "collections", "typing", "numpy"}


@dataclass(frozen=True)
class Candidate:
    path: Path
    compiled: bool

    def __str__(self):
        return "/".join(self.path.parts[self.path.parts.index("runs") + 1 :])


def sample(checkout, count, seed):
    """Distinct candidates of levels 1 to 3 that are valid Python and call load_inline."""
    distinct = {}
    for candidate in _recorded(Path(checkout).resolve()):
        distinct.setdefault(candidate.path.read_text().strip(), candidate)
    usable = [candidate for text, candidate in distinct.items() if _is_usable(text)]
    random.Random(seed).shuffle(usable)
    return usable[:count]


def _recorded(checkout):
    for path in sorted(checkout.glob("runs/**/*.py")):
        named = re.search(r"level_([123])[_/]problem_(\d+)", str(path.relative_to(checkout)))
        result = named and _result_of(path, named[2])
        problems = named and [*checkout.glob(f"KernelBench/level{named[1]}/{named[2]}_*.py")]
        if result and problems:
            yield Candidate(path, result["compiled"])


def _result_of(path, problem_id):
    whole_run = path.with_name("eval_results.json")
    if whole_run.exists():
        results = json.loads(whole_run.read_text()).get(problem_id)
        return results and results[0]
    own = Path(str(path.with_suffix(".json")).replace("generated_kernels", "per_problem"))
    return json.loads(own.read_text()).get("eval_result") if own.exists() else None


def _is_usable(text):
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            nodes = list(ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]
    calls = {ast.unparse(node.func).split(".")[-1] for node in nodes if isinstance(node, ast.Call)}
    return "load_inline" in calls and {m.split(".")[0] for m in modules} <= _HARMLESS_IMPORTS
