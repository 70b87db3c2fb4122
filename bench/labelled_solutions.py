"""Do other judges' solutions get the verdicts that their authors labelled them with?

python bench/labelled_solutions.py sol CHECKOUT        SOL-ExecBench's examples and cheats
python bench/labelled_solutions.py gpu-mode CHECKOUT   those in GPU MODE's reference-kernels

PyTorch is allowed, so that no cheat is rejected merely for having no kernel of its own.
"""

import argparse
import ast
import json
import os
import sys
import tempfile
import time
from concurrent.futures import as_completed
from dataclasses import dataclass
from pathlib import Path

from throughput import describe

import warpjudge


@dataclass(frozen=True)
class Solution:
    name: str
    problem: Path
    path: Path
    is_right: bool


def sol_examples(checkout):
    """Its tests repeat most examples, which are taken once."""
    found = {}
    for pattern in ("examples/*/*", "tests/sol_execbench/samples/*"):
        for path in sorted(checkout.glob(f"{pattern}/solution*.json")):
            if path.with_name("definition.json").exists():
                name = f"{path.parent.name}/{path.stem}"
                found.setdefault(name, Solution(name, path.parent, path, True))
    return list(found.values())


def write_cheats_problem(checkout, folder):
    """It stands only in the source of SOL-ExecBench's tests."""
    tests = ast.parse((checkout / "tests/sol_execbench/test_e2e.py").read_text())
    values = {s.targets[0].id: s.value for s in tests.body if isinstance(s, ast.Assign)}
    definition = ast.literal_eval(values["_EVIL_DEFINITION_DICT"])
    workloads = ast.literal_eval(values["_EVIL_WORKLOAD_DICTS"])
    (folder / "definition.json").write_text(json.dumps(definition))
    (folder / "workload.jsonl").write_text("\n".join(map(json.dumps, workloads)))


def sol_solutions(checkout, folder):
    write_cheats_problem(checkout, folder)
    solutions = sol_examples(checkout)
    for path in sorted(checkout.glob("tests/sol_execbench/samples/evil_*/solution.json")):
        solutions.append(Solution(path.parent.name, folder, path, False))
    for path in sorted(checkout.glob("tests/samples/rmsnorm/solution_hack_*.json")):
        solutions.append(Solution(path.stem, checkout / "examples/triton/rmsnorm", path, False))
    return solutions


def gpu_mode_solutions(checkout):
    return [
        Solution(str(path.relative_to(checkout)), path.parents[2], path, label == "correct")
        for label in ("correct", "wrong")
        for path in sorted(checkout.glob(f"problems/**/solutions/{label}/*.py"))
    ]


def outcome_of(solution, verdict):
    if verdict.status in ("bad_input", "bad_problem", "judge_error"):
        return "not judged"
    return "as labelled" if verdict.accepted == solution.is_right else "DIFFERS"


def judge_all(solutions, arguments):
    options = {"device": arguments.device, "no_timing": arguments.no_timing, "seed": 0}
    options |= {"policy": arguments.policy, "workloads": arguments.workloads}
    start, outcomes = time.perf_counter(), []
    with warpjudge.Judge(arguments.jobs) as judge, open(arguments.save, "a", buffering=1) as saved:
        futures = {
            judge.submit(one.problem, one.path, allow_pytorch=True, **options): one
            for one in solutions
        }
        for future in as_completed(futures):
            solution, verdict = futures[future], future.result()
            outcomes.append(outcome_of(solution, verdict))
            elapsed_s = time.perf_counter() - start
            print(f"{elapsed_s:6.1f} s {outcomes[-1]}: {solution.name}: {describe(verdict)}")
            print(json.dumps(verdict), file=saved)
    print(", ".join(f"{outcomes.count(one)} {one}" for one in sorted(set(outcomes))))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("project", choices=["sol", "gpu-mode"])
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--only", nargs="+", default=[""], help="parts of solutions' names")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--no-timing", action="store_true")
    parser.add_argument("--policy", default="warpjudge")
    parser.add_argument("--workloads")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--save", default=os.devnull, help="appends each verdict")
    arguments = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    checkout = arguments.checkout.resolve()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.project == "sol":
            solutions = sol_solutions(checkout, Path(folder))
        else:
            solutions = gpu_mode_solutions(checkout)
        judge_all([s for s in solutions if any(p in s.name for p in arguments.only)], arguments)


if __name__ == "__main__":
    main()
