"""Reads the run folders of a KernelBench checkout: candidates, and how they did there."""

import ast
import functools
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
    problem: Path
    level: int
    compiled: bool
    correct: bool

    def __str__(self):
        return "/".join(self.path.parts[self.path.parts.index("runs") + 1 :])


def sample(checkout, count, seed):
    """Distinct candidates of levels 1 to 3 that are valid Python and call load_inline."""
    usable = _usable(checkout, levels=(1, 2, 3))
    random.Random(seed).shuffle(usable)
    return usable[:count]


def by_problem(checkout, level, seed):
    """A list of such candidates for each problem of a level, all in a seeded order."""
    groups = {}
    for candidate in _usable(checkout, levels=(level,)):
        groups.setdefault(candidate.problem, []).append(candidate)
    chance = random.Random(seed)
    shuffled = [chance.sample(group, len(group)) for _, group in sorted(groups.items())]
    chance.shuffle(shuffled)
    return shuffled


def _usable(checkout, levels):
    distinct = {}
    for candidate in _recorded(Path(checkout).resolve(), levels):
        distinct.setdefault(candidate.path.read_text().strip(), candidate)
    return [candidate for text, candidate in distinct.items() if _is_usable(text)]


def _recorded(checkout, levels):
    problems = {
        (level, path.name.partition("_")[0]): path
        for level in levels
        for path in checkout.glob(f"KernelBench/level{level}/*.py")
    }
    for path in sorted(checkout.glob("runs/**/*.py")):
        named = re.search(r"level_(\d)[_/]problem_(\d+)", str(path.relative_to(checkout)))
        problem = named and problems.get((int(named[1]), named[2]))
        if result := problem and _result_of(path, named[2]):
            yield Candidate(path, problem, int(named[1]), result["compiled"], result["correctness"])


@functools.cache
def _read_json(path):
    return json.loads(path.read_text())


def _result_of(path, problem_id):
    whole_run = path.with_name("eval_results.json")
    if whole_run.exists():
        results = _read_json(whole_run).get(problem_id)
        return results and results[0]
    own = Path(str(path.with_suffix(".json")).replace("generated_kernels", "per_problem"))
    return _read_json(own).get("eval_result") if own.exists() else None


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
