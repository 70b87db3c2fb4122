"""What a report costs as a run grows: `python bench/report_scale.py [--episodes 1000 10000]`.

The episodes are made up. Each has 4 to 12 turns, a kernel of 75 lines in every call, and a whole
verdict in every result. With Chromium and playwright, it also times the overview.
"""

import argparse
import itertools
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import warpjudge

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from report import made_up

# The program itself, so that Python's start is not counted.
PROGRAM = Path(warpjudge.__file__).parent / "bin/warpjudge"
MODELS = {"alpha": 0.85, "beta": 0.7, "gamma": 0.55, "delta": 0.3}
SAMPLES = 5
OPENINGS = 5


def write_run(folder, episodes):
    rng = random.Random(0)

    def body(skill):
        final = made_up.random_verdict(rng, skill)
        lines = made_up.long_episode(rng, rng.randint(4, 12), final, kernels=3)
        return "".join(json.dumps(line) + "\n" for line in lines)

    bodies = {model: [body(skill) for _ in range(25)] for model, skill in MODELS.items()}
    for n in range(episodes):
        model = list(MODELS)[n % len(MODELS)]
        problem_id, sample = divmod(n // len(MODELS), SAMPLES)
        opening = made_up.opening(model, 1 + problem_id % 3, problem_id, sample)
        with made_up.write(folder / model / f"{problem_id}_{sample}", opening).open("a") as file:
            file.write(rng.choice(bodies[model]))


def size_mib(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 2**20


class Cost(NamedTuple):
    wall_s: float
    peak_kib: float


def evict(folder):
    """Or a small run would be read from memory, and a large one from the disk."""
    os.sync()
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open() as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def cost_of_report(run, out):
    """GNU time starts it, since a child of this process would inherit its peak memory."""
    evict(run)
    evict(out)
    command = ["time", "-f", "%e %M", PROGRAM, "report", run, "--out", out]
    done = subprocess.run(command, check=True, capture_output=True, text=True)
    return Cost(*map(float, done.stderr.split()))


def median_s(costs):
    return statistics.median(cost.wall_s for cost in costs)


def describe(costs):
    return (
        f"{median_s(costs):.2f} s ({min(costs).wall_s:.2f} to {max(costs).wall_s:.2f}), "
        f"{max(cost.peak_kib for cost in costs) / 1024:.0f} MiB"
    )


def cost_of_overview(index):
    """Until the frame after `load` is drawn, and the same after a click that sorts every row."""
    from playwright.sync_api import sync_playwright

    drawn = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
    open_s, sort_s = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(OPENINGS):
            page = browser.new_page()
            start = time.perf_counter()
            page.goto(index.as_uri())
            page.evaluate(drawn)
            open_s.append(time.perf_counter() - start)
            start = time.perf_counter()
            page.locator("thead button", has_text="problem").dispatch_event("click")
            page.evaluate(drawn)
            sort_s.append(time.perf_counter() - start)
            page.close()
    return (
        f"opens in {statistics.median(open_s):.2f} s (at most {max(open_s):.2f}), "
        f"sorts in {statistics.median(sort_s):.2f} s"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, nargs="+", default=[1000, 10000])
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        runs = [Path(folder, str(episodes)) for episodes in arguments.episodes]
        for run, episodes in zip(runs, arguments.episodes, strict=True):
            write_run(run, episodes)
        builds, updates = defaultdict(list), defaultdict(list)
        # The sizes take turns, since a shared host's speed drifts.
        for number, run in itertools.product(range(arguments.rounds), runs):
            out = run.with_suffix(f".{number}")
            builds[run].append(cost_of_report(run, out))
            updates[run].append(cost_of_report(run, out))
        for run in runs:
            ratio = median_s(builds[run]) / median_s(builds[runs[0]])
            print(f"{run.name} episodes, {size_mib(run):.0f} MiB")
            print(f"  build     {describe(builds[run])}; {ratio:.1f} times the first")
            print(f"  update    {describe(updates[run])}")
            if shutil.which("chromium"):
                print(f"  overview  {cost_of_overview(run.with_suffix('.0') / 'index.html')}")


if __name__ == "__main__":
    main()
