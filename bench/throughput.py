"""How many verdicts a minute does a warm judge give on other people's kernels?

python bench/throughput.py real CHECKOUT [--compile-errors 3]   one right candidate a problem
python bench/throughput.py groups CHECKOUT     several candidates a problem, as in training
python bench/throughput.py pairs FOLDER [NAME ...]   each NAME/problem.py and NAME/candidate.py
python bench/throughput.py upstream CHECKOUT   KernelBench's own pipeline on `real`'s candidates

CHECKOUT is KernelBench with recorded runs. The time runs from the first submission to the last
verdict, so filling and draining the queue count too.
"""

import argparse
import collections
import contextlib
import itertools
import json
import os
import re
import statistics
import sys
import tempfile
import threading
import time
from concurrent.futures import as_completed, wait
from dataclasses import dataclass
from pathlib import Path

import real_candidates
import upstream_pipeline
from warm_judge import PROBLEM, new_candidates

import warpjudge

COMPILERS = {"nvcc", "cc1plus", "clang++", "ninja"}
LAUNCHED_KERNEL = re.compile(r"(\w*kernel\w*)\s*(?:<[^<>;]*>)?\s*<<<")
HOST_FLAGS = re.compile(r"\bextra_cflags\s*=\s*\[([^\]]*)\]")


@dataclass(frozen=True)
class Job:
    name: str
    problem: Path
    candidate: Path
    seed: int


def name_of(candidate):
    return f"{candidate.problem.name.partition('_')[0]} {str(candidate).partition('/')[0]}"


def real_jobs(checkout, level, seed):
    groups = real_candidates.by_problem(checkout, level, seed)
    right = [next((one for one in group if one.correct), None) for group in groups]
    return [Job(name_of(one), one.problem, one.path, seed) for one in right if one]


def group_jobs(group, size, seed, folder):
    """A group that is too small is filled with copies that no build cache has seen."""
    jobs = [Job(name_of(one), one.problem, one.path, seed) for one in group[:size]]
    originals = [job for job in jobs if LAUNCHED_KERNEL.search(job.candidate.read_text())]
    for job in itertools.islice(itertools.cycle(originals), size - len(jobs)):
        text, suffix = job.candidate.read_text(), os.urandom(4).hex()
        kernels = "|".join(set(LAUNCHED_KERNEL.findall(text)))
        copy = folder / f"copy_{suffix}.py"
        copy.write_text(re.sub(rf"\b({kernels})\b", rf"\1_{suffix}", text))
        jobs.append(Job(f"{job.name} (copy)", job.problem, copy, seed))
    return jobs


def language_of(candidate):
    text = candidate.read_text()
    return "cuda" if "load_inline" in text else "triton" if "triton" in text else None


def pair_jobs(folder, names=(), language=None, seed=0):
    """A name may be a glob pattern."""
    jobs = {}
    for name in names or ["*"]:
        if not (paths := sorted(folder.resolve().glob(f"{name}/candidate.py"))):
            raise SystemExit(f"{folder} has no {name}/candidate.py")
        for path in paths:
            jobs[path] = Job(path.parent.name, path.with_name("problem.py"), path, seed)
    return [job for job in jobs.values() if language in (None, language_of(job.candidate))]


def host_flags(job):
    given = HOST_FLAGS.search(job.candidate.read_text())
    return tuple(re.findall(r"[\"'](-[^\"']*)[\"']", given[1] if given else ""))


def example_with(flags, folder):
    path = next(new_candidates(folder))
    path.write_text(HOST_FLAGS.sub(f"extra_cflags={list(flags)}", path.read_text()))
    return path


def describe(verdict):
    if not verdict.accepted:
        first = min(verdict.findings, key=lambda finding: finding["severity"] != "error")
        return f"{verdict.status}, {first['code']}: {' '.join(first['message'].split())[:300]}"
    speedup = (verdict.timing or {}).get("speedup")
    return "accepted" + (f", speedup {speedup:.3g}" if speedup else "")


def warm_up(judge, jobs, folder, options):
    """Pays for imports, and for the headers that are precompiled for each set of host flags."""
    start = time.perf_counter()
    flag_sets = {host_flags(job) for job in jobs if language_of(job.candidate) == "cuda"}
    files = [example_with(flags, folder) for flags in flag_sets] or [PROBLEM]
    futures = [judge.submit(PROBLEM, file, allow_pytorch=True, **options) for file in files]
    verdicts = [future.result() for future in futures]
    outcomes = "; ".join(map(describe, verdicts))
    print(f"warm-up in {time.perf_counter() - start:.1f} s: {outcomes}")
    if all(verdict.status == "judge_error" for verdict in verdicts):
        raise SystemExit("the judge does not work here")
    print(f"{verdicts[0].hardware['gpu']}, {verdicts[0].hardware['cpu_cores']} cores")


def a_compiler_runs():
    for path in Path("/proc").glob("[0-9]*/comm"):
        with contextlib.suppress(OSError):
            if path.read_text().strip() in COMPILERS:
                return True
    return False


def send_compile_errors(judge, futures, broken_one, interval_s, options):
    """Starts once a verdict is in and nothing is being built, and at the latest halfway."""

    def waiting():
        return sum(not future.done() for future in futures)

    def send(path):
        start, behind = time.perf_counter(), waiting()

        def report(answer):
            print(
                f"        compile error behind {behind} verdicts: {answer.result().status} "
                f"after {time.perf_counter() - start:.2f} s"
            )

        judge.submit(PROBLEM, path, **options).add_done_callback(report)

    while waiting() == len(futures) or (2 * waiting() > len(futures) and a_compiler_runs()):
        time.sleep(0.25)
    while waiting():
        send(broken_one())
        wait(futures, timeout=interval_s)


def broken_example(flags, folder):
    path = example_with(flags, folder)
    text = path.read_text()
    assert "float sum = 0;" in text
    path.write_text(text.replace("float sum = 0;", "float sum = ;"))
    return path


def summarize(verdicts, elapsed_s):
    def tally(values):
        return ", ".join(f"{n} {value}" for value, n in collections.Counter(values).most_common())

    print(
        f"{60 * len(verdicts) / elapsed_s:.1f} verdicts a minute, {len(verdicts)} in "
        f"{elapsed_s:.1f} s: {tally(verdict.status for verdict in verdicts)}"
    )
    stages_s = collections.defaultdict(list)
    for stage in (stage for verdict in verdicts for stage in verdict.stages):
        stages_s[stage["name"]].append(stage["elapsed_s"])
    medians = (f"{name} {statistics.median(times):.2f}" for name, times in stages_s.items())
    print(f"median seconds, with waiting: {', '.join(medians)}")
    if builds := [build for verdict in verdicts for build in verdict.builds]:
        kinds = tally(f"{build['outcome']} ({build['rung']})" for build in builds)
        setup_s = max(build["setup_s"] or 0 for build in builds)
        print(f"builds: {kinds}; the longest wait for precompiled headers was {setup_s:.1f} s")


def measure(judge, jobs, folder, arguments, save):
    options = {"device": arguments.device, "timing_budget": arguments.timing_budget}
    warm_up(judge, jobs, folder, options)
    start = time.perf_counter()
    futures = {
        judge.submit(job.problem, job.candidate, seed=job.seed, **options): job for job in jobs
    }
    sender = None
    if interval_s := getattr(arguments, "compile_errors", None):
        flags = host_flags(jobs[0])
        sending = (judge, list(futures), lambda: broken_example(flags, folder), interval_s, options)
        sender = threading.Thread(target=send_compile_errors, args=sending, daemon=True)
        sender.start()
    verdicts = []
    for future in as_completed(futures):
        elapsed_s = time.perf_counter() - start
        verdicts.append(verdict := future.result())
        name = futures[future].name
        print(f"{elapsed_s:6.1f} s {len(verdicts):3}/{len(jobs)} {name}: {describe(verdict)}")
        save(verdict | {"answered_after_s": elapsed_s})
    summarize(verdicts, elapsed_s)
    if sender:
        sender.join()


def choose_jobs(arguments, folder):
    chosen = slice(arguments.skip, arguments.count and arguments.skip + arguments.count)
    seed = arguments.seed
    if arguments.part == "pairs":
        return pair_jobs(arguments.folder, arguments.names, arguments.language, seed)[chosen]
    if arguments.part != "groups":
        return real_jobs(arguments.checkout, arguments.level, seed)[chosen]
    groups = real_candidates.by_problem(arguments.checkout, arguments.level, seed)
    groups.sort(key=lambda group: -min(len(group), arguments.size))
    return [
        job
        for number, group in enumerate(groups[chosen], arguments.skip)
        for job in group_jobs(group, arguments.size, seed + number, folder)
    ]


def parse_arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    subparsers = parser.add_subparsers(dest="part", required=True)
    parts = {}
    for name, count in {"real": 24, "groups": 4, "pairs": None, "upstream": 8}.items():
        part = parts[name] = subparsers.add_parser(name)
        part.add_argument("folder" if name == "pairs" else "checkout", type=Path)
        part.add_argument("--count", type=int, default=count, help="of problems")
        part.add_argument("--skip", type=int, default=0, help="problems at the sample's start")
        part.add_argument("--seed", type=int, default=0, help="of the sample and the verdicts")
        part.add_argument("--jobs", type=int, help="the judge's, or upstream's builds at once")
        part.add_argument("--save", type=Path, help="appends each result, as a line of JSON")
        if name != "pairs":
            part.add_argument("--level", type=int, default=2)
        if name != "upstream":
            part.add_argument("--device", default="cuda")
            part.add_argument("--timing-budget", type=float)
    parts["real"].add_argument(
        "--compile-errors", type=float, metavar="SECONDS", help="also submits one this often"
    )
    parts["groups"].add_argument("--size", type=int, default=8)
    parts["pairs"].add_argument("names", nargs="*", help="or glob patterns")
    parts["pairs"].add_argument("--language", choices=["triton", "cuda"])
    parts["upstream"].add_argument("--arch", default="Hopper", help="as KernelBench names it")
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    sys.stdout.reconfigure(line_buffering=True)
    with (
        tempfile.TemporaryDirectory() as name,
        open(arguments.save or os.devnull, "a", buffering=1) as saved,
    ):

        def save(result):
            saved.write(json.dumps(result) + "\n")

        folder = Path(name)
        if not (jobs := choose_jobs(arguments, folder)):
            raise SystemExit("there is nothing to judge")
        if arguments.part == "upstream":
            upstream_pipeline.measure(jobs, folder, arguments, save)
        else:
            with warpjudge.Judge(arguments.jobs) as judge:
                measure(judge, jobs, folder, arguments, save)


if __name__ == "__main__":
    main()
