"""What a report costs as a run grows: `python bench/report_scale.py [--episodes 1000 10000]`.

The episodes are made up. Each has 4 to 12 turns, a kernel of 75 lines in every call, and a whole
verdict in every result. With Chromium and playwright, it also times the overview.
"""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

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


def cost_of_report(run, out):
    """GNU time starts it, since a child of this process would inherit its peak memory."""
    os.sync()
    command = ["time", "-f", "%e %U %S %M", PROGRAM, "report", run, "--out", out]
    done = subprocess.run(command, check=True, capture_output=True, text=True)
    wall_s, user_s, system_s, peak_kib = map(float, done.stderr.split())
    return f"{wall_s:.2f} s wall, {user_s:.2f} + {system_s:.2f} s CPU, {peak_kib / 1024:.0f} MiB"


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
    for episodes in parser.parse_args().episodes:
        with tempfile.TemporaryDirectory() as folder:
            run, out = Path(folder, "run"), Path(folder, "report")
            write_run(run, episodes)
            print(f"{episodes} episodes, {size_mib(run):.0f} MiB, load {os.getloadavg()[0]:.1f}")
            print(f"  build     {cost_of_report(run, out)}; wrote {size_mib(out):.0f} MiB")
            print(f"  again     {cost_of_report(run, out)}")
            if shutil.which("chromium"):
                print(f"  overview  {cost_of_overview(out / 'index.html')}", flush=True)


if __name__ == "__main__":
    main()
