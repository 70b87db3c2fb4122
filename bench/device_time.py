"""Sets a verdict's device time beside Nsight Compute's, and its speedup beside do_bench's.

python bench/device_time.py FOLDER [NAME ...] [--verdicts F.jsonl]

FOLDER holds NAME/problem.py and NAME/candidate.py. ncu empties the cache before each kernel and
leaves out the gaps between them, so only a call of one kernel is measured alike on both sides.
"""

import argparse
import contextlib
import csv
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from throughput import describe, language_of, pair_jobs

import warpjudge

CALLS = 5
DURATION = "gpu__time_duration.sum"
NCU = ["ncu", "--csv", "--page=raw", "--print-units=base", f"--metrics={DURATION}"]
NCU += ["--clock-control=none", "--cache-control=all", "--profile-from-start=off"]
NCU_TOLERANCE, DO_BENCH_TOLERANCE = 0.05, 0.10
DO_BENCH_LEAST_US = 50  # Below this, its events and launches are too much of what it measures.


def saved_verdicts(path):
    verdicts = (warpjudge.Verdict(json.loads(line)) for line in path.read_text().splitlines())
    return {Path(verdict.candidate["path"]).parent.name: verdict for verdict in verdicts}


def new_verdicts(jobs):
    with warpjudge.Judge() as judge:
        futures = [judge.submit(job.problem, job.candidate, device="cuda") for job in jobs]
        return {job.name: future.result() for job, future in zip(jobs, futures, strict=True)}


class Caller:
    """A process of device_time_calls.py. It starts early, and leaves the GPU idle until `run`."""

    def __init__(self, mode, cases, folder, prefix=()):
        self._folder = Path(tempfile.mkdtemp(dir=folder))
        (self._folder / "request").write_text(json.dumps({"cases": cases, "calls": CALLS}))
        (self._folder / "results").touch()
        script = Path(__file__).with_name("device_time_calls.py")
        with (self._folder / "output").open("w") as output:
            self._process = subprocess.Popen(
                [*prefix, sys.executable, script, mode, self._folder],
                env=os.environ | {"TRITON_CACHE_DIR": f"{folder}/triton"},
                stdout=output,
                start_new_session=True,
            )

    def run(self, timeout_s):
        """Each finished case's result, in order, and what the process printed."""
        (self._folder / "go").touch()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout_s)
        self.close()
        output = (self._folder / "output").read_text()
        if status := self._process.returncode:
            print(f"{self._process.args[0]} ended with {status}: {output[-1000:]}")
        lines = (self._folder / "results").read_text().splitlines()
        return dict(json.loads(line) for line in lines), output

    def close(self):
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()


def read_ncu(results, output):
    """For each case, the kernels in a call and the median of their summed microseconds."""
    rows = list(csv.DictReader(line for line in output.splitlines() if line.startswith('"')))[1:]
    cases_us = []
    for row in rows:
        if "spin_kernel" in row["Kernel Name"]:  # One precedes each case.
            cases_us.append([])
        elif cases_us:
            cases_us[-1].append(float(row[DURATION].replace(",", "")) / 1000)
    if len(cases_us) != len(results):
        print(f"ncu saw {len(cases_us)} cases of {len(results)}:\n{output}")
        return {}
    profiled = {}
    for name, launches_us in zip(results, cases_us, strict=True):
        kernels, rest = divmod(len(launches_us), CALLS)
        if kernels and not rest:
            sums_us = [sum(launches_us[n * kernels : (n + 1) * kernels]) for n in range(CALLS)]
            profiled[name] = kernels, statistics.median(sums_us)
    return profiled


def measure(cases, jobs, timeout_s):
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:

        def start(mode, some, prefix=()):
            return stack.enter_context(contextlib.closing(Caller(mode, some, folder, prefix)))

        began = time.perf_counter()
        do_bench, ncu = start("do_bench", cases), start("ncu", cases, NCU)
        compiled = [case for case in cases if case["language"] != "cuda"]
        warmers = [start("warm", compiled[n::jobs]) for n in range(min(jobs, len(compiled)))]
        with ThreadPoolExecutor(jobs) as threads:
            list(threads.map(lambda warmer: warmer.run(timeout_s), warmers))
        print(f"{time.perf_counter() - began:.1f} s: Triton's cache is warm")
        benched, _ = do_bench.run(timeout_s)
        print(f"{time.perf_counter() - began:.1f} s: do_bench gave {json.dumps(benched)}")
        profiled = read_ncu(*ncu.run(timeout_s))
        print(f"{time.perf_counter() - began:.1f} s: ncu is done")
        return profiled, benched


def report(timings, profiled, benched):
    print(
        f"\n{'':32} kernels  device µs     ncu µs     off | speedup  do_bench     off"
        "  (candidate, reference µs)"
    )
    single, several, long_calls = [], [], []
    for name, timing in timings.items():
        left, right = f"{'unmeasured':>37}", "unmeasured"
        if name in profiled and (device_us := timing["candidate"]["device_us"]):
            kernels, ncu_us = profiled[name]
            off = device_us / ncu_us - 1
            (single if kernels == 1 else several).append(abs(off) <= NCU_TOLERANCE)
            left = f"{kernels:7} {device_us:10.2f} {ncu_us:10.2f} {off:+7.1%}"
        if name in benched and timing["speedup"]:
            candidate_us, reference_us = benched[name]
            ratio = reference_us / candidate_us
            off = timing["speedup"] / ratio - 1
            right = f"{timing['speedup']:7.3f} {ratio:9.3f} {off:+7.1%}"
            right += f"  ({candidate_us:.1f}, {reference_us:.1f})"
            if min(benched[name]) > DO_BENCH_LEAST_US:
                long_calls.append(abs(off) <= DO_BENCH_TOLERANCE)
            else:
                right += " short"
        print(f"{name:32} {left} | {right}")
    print(
        f"within {NCU_TOLERANCE:.0%} of ncu: {sum(single + several)} of {len(single + several)}, "
        f"and {sum(single)} of the {len(single)} with one kernel\n"
        f"within {DO_BENCH_TOLERANCE:.0%} of do_bench: {sum(long_calls)} of the {len(long_calls)} "
        f"with both calls above {DO_BENCH_LEAST_US} µs"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="or glob patterns")
    parser.add_argument("--language", choices=["triton", "cuda"])
    parser.add_argument("--verdicts", type=Path, help="saved by throughput.py on this machine")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="Triton builds at once")
    parser.add_argument("--timeout", type=float, default=60, help="seconds for each of three steps")
    arguments = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)

    jobs = pair_jobs(arguments.folder, arguments.names, arguments.language)
    verdicts = saved_verdicts(arguments.verdicts) if arguments.verdicts else new_verdicts(jobs)
    cases, timings = [], {}
    for job in jobs:
        verdict = verdicts.get(job.name)
        if not (verdict and verdict.timing):
            print(f"{job.name} is left out: {describe(verdict) if verdict else 'no verdict'}")
            continue
        timings[job.name] = verdict.timing
        cases.append(
            {
                "name": job.name,
                "problem": str(job.problem),
                "candidate": str(job.candidate),
                "language": language_of(job.candidate),
                "libraries": {build["name"]: build["library"] for build in verdict.builds},
            }
        )
    if not cases:
        raise SystemExit("no case has a timing")
    report(timings, *measure(cases, arguments.jobs, arguments.timeout))


if __name__ == "__main__":
    main()
