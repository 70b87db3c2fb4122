"""How soon does `tune` search 64 CUDA matrix products, and how near the best is its choice?

Afterwards every configuration is timed by `do_bench`, outside warpjudge.
"""

import importlib.machinery
import json
import re
import subprocess
import tempfile
import time
from pathlib import Path

import torch
import triton.testing
from device_time_calls import load, load_library

import warpjudge

PROBLEM = Path(__file__).parent / "matmul/problem.py"
CANDIDATE = PROBLEM.with_name("candidate.py")


def write_candidate(constants, path):
    text = CANDIDATE.read_text()
    for name, value in constants.items():
        text = re.sub(rf"^{name} = .*", f"{name} = {value}", text, flags=re.MULTILINE)
    path.write_text(text)
    return path


def libraries_of(configurations, folder):
    """They are in the build cache by now."""
    with warpjudge.Judge() as judge:
        paths = (write_candidate(one["constants"], folder / "one.py") for one in configurations)
        return [judge.compile(path).builds[0]["library"] for path in paths]


def time_apart(library, a, b):
    """Its microseconds, and whether it is right."""
    matmul = load_library("tiled_matmul", library).matmul
    time_us = 1e3 * triton.testing.do_bench(lambda: matmul(a, b), 5, 30, return_mode="median")
    return time_us, torch.allclose(matmul(a, b), a @ b, atol=1e-2)


def main():
    with tempfile.TemporaryDirectory() as name:
        folder, start = Path(name), time.perf_counter()
        command = ["warpjudge", "tune", PROBLEM, CANDIDATE, "--out", folder / "best.py", "--json"]
        tuning = json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout)
        elapsed_s, tried = time.perf_counter() - start, tuning["configurations"]
        if not tuning["best"]:
            raise SystemExit(tuning["verdict"]["findings"][0]["message"])
        dropped = sum(one["error"] is not None for one in tried)
        print(f"{tuning['verdict']['hardware']['gpu']}: {len(tried)} in {elapsed_s:.1f} s")
        print(f"{dropped} dropped, and the best is {tuning['best']}", flush=True)
        libraries = libraries_of(tried, folder)
    problem = load(importlib.machinery.SourceFileLoader("problem", str(PROBLEM)))
    a, b = (tensor.cuda() for tensor in problem.get_inputs())
    results = [time_apart(library, a, b) for library in libraries]
    right_us = [time_us for time_us, is_right in results if is_right]
    wrong_us = [time_us for time_us, is_right in results if not is_right]
    kept = sum(not (r[1] or one["error"]) for r, one in zip(results, tried, strict=True))
    print(
        f"its choice takes {results[0][0]:.1f} µs, {results[0][0] / min(right_us) - 1:.1%} more "
        f"than the best; the {len(right_us)} right ones take up to {max(right_us):.0f} µs\n"
        f"{len(wrong_us)} are wrong, the fastest at {min(wrong_us):.1f} µs; {kept} were kept"
    )


if __name__ == "__main__":
    main()
