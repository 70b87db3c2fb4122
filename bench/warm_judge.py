"""How soon does a verdict come, how many come a minute, and does a long-lived judge stay lean?"""

import argparse
import os
import random
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, as_completed
from dataclasses import dataclass
from pathlib import Path

from self_comparison import summarize

import warpjudge

ROOT = Path(__file__).resolve().parents[1]
PROBLEM = ROOT / "problems/rank_mean_fixed.py"
CUDA_EXAMPLE = ROOT / "examples/mean_cuda.py"
THINKING_S = 1  # between an author's attempts, in which the judge gets its next workers ready


def new_candidates(folder: Path) -> Iterator[Path]:
    """The CUDA example, each time with device and host code that no cache has seen."""
    source = CUDA_EXAMPLE.read_text()
    while True:
        number = random.randrange(2**30, 2**31)
        text = source
        for old, new in {
            "column >= width)": f"column >= width || column == {number})",
            "out.numel() == 0)": f"out.numel() == 0 || out.numel() == {number})",
            "rank_mean": f"rank_mean_{number}",
        }.items():
            assert old in text, f"{CUDA_EXAMPLE.name} no longer holds {old}"
            text = text.replace(old, new)
        path = folder / f"mean_{number}.py"
        path.write_text(text)
        yield path


def accepted(verdict: warpjudge.Verdict, build: str | None = None) -> warpjudge.Verdict:
    if not verdict.accepted:
        raise SystemExit(f"{verdict.status}: {verdict.findings[0]['message']}")
    if build and [record["outcome"] for record in verdict.builds] != [build]:
        raise SystemExit(f"its build should have been {build}: {verdict.builds}")
    return verdict


def describe_stages(verdicts: list[warpjudge.Verdict]) -> str:
    stages = zip(*(verdict.stages for verdict in verdicts), strict=True)
    return ", ".join(
        f"{runs[0]['name']} {statistics.median(run['elapsed_s'] for run in runs):.2f}"
        for runs in stages
    )


def latency(name: str, check: Callable[[], warpjudge.Verdict], runs: int, pause_s: float) -> None:
    verdicts, times_s = [], []
    for _ in range(runs):
        time.sleep(pause_s)
        start = time.perf_counter()
        verdicts.append(check())
        times_s.append(time.perf_counter() - start)
    print(
        f"{name}: median {statistics.median(times_s):.2f} s, {min(times_s):.2f} to "
        f"{max(times_s):.2f} in {runs} runs ({describe_stages(verdicts)})"
    )


def warm_up(judge: warpjudge.Judge, candidate: Path) -> None:
    """Pays for importing PyTorch, and on a new machine for the precompiled headers."""
    verdict = accepted(judge.check(PROBLEM, candidate, device="cuda"))
    print(f"{verdict.hardware['gpu']}, {verdict.hardware['cpu_cores']} cores")
    print(f"first verdict: {verdict.elapsed_s:.1f} s ({describe_stages([verdict])})")


@dataclass
class GpuParts:
    judge: warpjudge.Judge
    built_one: Path
    new_ones: Iterator[Path]
    timing_budget_s: float
    runs: int
    candidates: int

    def submit(self, candidate: Path) -> Future[warpjudge.Verdict]:
        return self.judge.submit(
            PROBLEM,
            candidate,
            timing_budget=self.timing_budget_s,
            allow_pytorch=candidate == PROBLEM,
        )

    def cached(self) -> None:
        def check() -> warpjudge.Verdict:
            return accepted(self.submit(self.built_one).result(), "cached")

        latency("warm, build cached", check, self.runs, THINKING_S)
        latency("warm, build cached, back to back", check, self.runs, 0)

    def new(self) -> None:
        def check() -> warpjudge.Verdict:
            return accepted(self.submit(next(self.new_ones)).result(), "built")

        latency("warm, new source", check, self.runs, THINKING_S)

    def one_shot(self) -> None:
        def check() -> warpjudge.Verdict:
            candidate = next(self.new_ones)
            verdict = warpjudge.check(PROBLEM, candidate, timing_budget=self.timing_budget_s)
            return accepted(verdict, "built")

        latency("one-shot, new source", check, min(self.runs, 3), 0)

    def throughput(self) -> None:
        """From the first submission to the last verdict, so filling the pipeline counts too."""
        start = time.perf_counter()
        futures = [self.submit(next(self.new_ones)) for _ in range(self.candidates)]
        done_s = [time.perf_counter() - start for _ in as_completed(futures)]
        verdicts = [accepted(future.result(), "built") for future in futures]
        elapsed_s = done_s[-1]
        print(
            f"throughput: {60 * len(verdicts) / elapsed_s:.1f} new candidates a minute, "
            f"{len(verdicts)} in {elapsed_s:.1f} s, the first after {done_s[0]:.1f} s "
            f"({describe_stages(verdicts)})"
        )

    def accuracy(self) -> None:
        """The reference against itself, while the queue is full of new candidates."""
        load, comparisons = [], []
        for _ in range(20):
            comparisons.append(self.submit(PROBLEM))
            load.append(self.submit(next(self.new_ones)))
        for future in load:
            accepted(future.result(), "built")
        print(f"self-comparisons among {len(load)} new candidates:")
        summarize([accepted(future.result()).timing for future in comparisons])


def leaks(count: int, steps: int = 10) -> None:
    """Right, wrong, unsound and unbuildable candidates on the CPU. It looks while all is idle."""
    files = ["mean_vrank.py", "bad_single_shape.py", "bad_reused_output.py", "mean_cuda.py"]
    problems = [PROBLEM, ROOT / "problems/rank_mean_small.py"]
    with warpjudge.Judge() as judge:
        process = Path(f"/proc/{judge.pid}")
        for step in range(steps):
            numbers = range(count * step // steps, count * (step + 1) // steps)
            futures = [
                judge.submit(problems[n // 4 % 2], ROOT / "examples" / files[n % 4], device="cpu")
                for n in numbers
            ]
            if any(future.result().status == "judge_error" for future in futures):
                raise SystemExit("the judge failed")
            time.sleep(THINKING_S)
            resident_pages = int((process / "statm").read_text().split()[1])
            print(
                f"after {numbers.stop} verdicts: "
                f"{resident_pages * os.sysconf('SC_PAGESIZE') / 2**20:.1f} MiB resident, "
                f"{len(os.listdir(process / 'fd'))} open files, "
                f"{len(os.listdir(process / 'task'))} threads"
            )


def main() -> None:
    gpu_parts = ["cached", "new", "one_shot", "throughput", "accuracy"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=[*gpu_parts, "leaks"])
    parser.add_argument("--jobs", type=int, help="of the judge on the GPU")
    parser.add_argument("--timing-budgets", type=float, nargs="+", default=[0.3])
    parser.add_argument("--runs", type=int, default=5, help="for each latency")
    parser.add_argument("--candidates", type=int, default=60, help="for throughput")
    parser.add_argument("--verdicts", type=int, default=1000, help="for leaks")
    arguments = parser.parse_args()
    parts = arguments.parts or [*gpu_parts, "leaks"]

    if on_gpu := [part for part in parts if part in gpu_parts]:
        with warpjudge.Judge(arguments.jobs) as judge, tempfile.TemporaryDirectory() as folder:
            new_ones = new_candidates(Path(folder))
            warm_up(judge, first := next(new_ones))
            for budget_s in arguments.timing_budgets:
                print(f"\nwith --timing-budget {budget_s:g}")
                bench = GpuParts(
                    judge, first, new_ones, budget_s, arguments.runs, arguments.candidates
                )
                for part in on_gpu:
                    getattr(bench, part)()
    if "leaks" in parts:
        leaks(arguments.verdicts)


if __name__ == "__main__":
    main()
