"""What do further workloads cost in one verdict, and what a `torch.compile` that is cached?"""

import argparse
import random
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

import warpjudge

ROOT = Path(__file__).resolve().parents[1]
KERNEL = ROOT / "examples/mean_vrank.py"

PROBLEM = """
import torch

class Model(torch.nn.Module):
    def forward(self, x):
        return x.mean(dim=0)

def get_workloads():
    return [{"rows": 8 + 3 * number} for number in range(16)]

def get_inputs(rows):
    return [torch.randn(4, rows, 48)]

def get_init_inputs():
    return []
"""


def compare_counts(label: str, check: Callable[..., warpjudge.Verdict], rounds: int) -> None:
    times: dict[str, list[float]] = {"1": [], "1-16": []}
    for _ in range(rounds + 1):
        for workloads, all_s in times.items():
            verdict = check(workloads=workloads)
            assert verdict.accepted, verdict.findings
            all_s.append(verdict.elapsed_s)
    (first_one, *one), (first_all, *every) = times.values()
    one_s, all_s = statistics.median(one), statistics.median(every)
    print(f"{label}: 1 in {one_s:.2f} s, 16 in {all_s:.2f} s, {all_s / one_s:.1f}x")
    print(f"  the first time: {first_one:.2f} s and {first_all:.2f} s")
    print("  " + ", ".join(f"{s['name']} {s['elapsed_s']:.2f}" for s in verdict.stages))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--no-compile", action="store_true", help="leave the baseline out")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        problem = Path(folder, "problem.py")
        problem.write_text(f"{PROBLEM}# No cache has seen {random.random()}.\n")

        def with_judge(judge: object) -> Callable[..., warpjudge.Verdict]:
            return lambda **more: judge.check(problem, KERNEL, device=options.device, **more)

        compare_counts("The command", with_judge(warpjudge), options.rounds)
        with warpjudge.Judge(jobs=1) as judge:
            compare_counts("A running judge", with_judge(judge), options.rounds)
            for _ in range(0 if options.no_compile else 2):
                verdict = with_judge(judge)(workloads="1", baseline="compile")
                stage = next(stage for stage in verdict.stages if stage["name"] == "baseline")
                cached = verdict.timing["baselines"]["compile"]["cached"]
                print(f"torch.compile, {'cached' if cached else 'new'}: {stage['elapsed_s']:.1f} s")


if __name__ == "__main__":
    main()
