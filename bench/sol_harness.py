"""Sets warpjudge's times beside those of SOL-ExecBench's own harness, on its examples.

python bench/sol_harness.py CHECKOUT [--only triton]

Both run as commands by its tolerances, and both write a trace. The harness needs pydantic,
click, rich and cupti-python.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from labelled_solutions import sol_examples

TOLERANCE = 0.05


def run(command, trace, environment=None):
    """The seconds that it took, and the times of each workload that passed."""
    start = time.perf_counter()
    done = subprocess.run([*command, trace], env=environment, capture_output=True, text=True)
    elapsed_s = time.perf_counter() - start
    if done.returncode:
        print(f"  {Path(command[0]).name} ended with {done.returncode}: {done.stdout[-600:]}")
        print(done.stderr[-600:])
    lines = map(json.loads, trace.read_text().splitlines()) if trace.exists() else []
    times = {line["workload"]["uuid"]: line["evaluation"]["performance"] for line in lines}
    return elapsed_s, {uuid: time for uuid, time in times.items() if time}


def compare(solution, checkout, folder):
    """How far each workload's time is from theirs, and the same for the reference."""
    harness = (sys.executable, "-m", "sol_execbench.cli.main", "--compile-timeout=600")
    theirs_s, theirs = run(
        [*harness, solution.problem, "--solution", solution.path, "--output"],
        folder / "theirs.jsonl",
        os.environ | {"PYTHONPATH": os.pathsep.join([str(checkout / "src"), *sys.path[1:]])},
    )
    ours_s, ours = run(
        ["warpjudge", "check", solution.problem, solution.path, "--policy=sol", "--trace"],
        folder / "ours.jsonl",
    )
    print(f"{solution.name}: {ours_s:.1f} s, theirs {theirs_s:.1f} s")
    differences = []
    for uuid in (uuid for uuid in theirs if uuid in ours):
        pairs = [(ours[uuid][k], theirs[uuid][k]) for k in ("latency_ms", "reference_latency_ms")]
        differences.append([our_ms / their_ms - 1 for our_ms, their_ms in pairs])
        texts = (f"{1e3 * a:9.2f} µs, theirs {1e3 * b:9.2f} ({a / b - 1:+6.1%})" for a, b in pairs)
        print(f"  {uuid[:8]}", " | reference ".join(texts))
    return differences


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--only", nargs="+", default=[""], help="parts of solutions' names")
    arguments = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    checkout, differences = arguments.checkout.resolve(), []
    for solution in sol_examples(checkout):
        if any(part in solution.name for part in arguments.only):
            with tempfile.TemporaryDirectory() as folder:
                differences += compare(solution, checkout, Path(folder))
    for side, own in zip(("solutions", "references"), zip(*differences, strict=True), strict=True):
        print(
            f"{side}: {sum(abs(one) <= TOLERANCE for one in own)} of {len(own)} within "
            f"{TOLERANCE:.0%}, median {statistics.median(own):+.1%}"
        )


if __name__ == "__main__":
    main()
