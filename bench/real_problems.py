"""Judges every problem in some folders against itself. Each should be accepted.

python bench/real_problems.py KernelBench/level1 KernelBench/level2 [--shrink] [--device cpu]

On a GPU, with --jobs 1, it also gives the most memory in use during each verdict, idle workers
included, beside the limit of three times the reference's own need plus 2 GiB.
"""

import argparse
import collections
import concurrent.futures
import json
import re
import sys
import tempfile
import time
from pathlib import Path

from gpu_memory import GpuMemory

import warpjudge

GIB = 2**30
RETIRING_S = 0.7  # for the last verdict's workers to end, which they do in the background


def name_of(path):
    return f"{path.parent.name}/{path.name}"


def is_named(path, name):
    """By its file, its stem or its number, with or without its folder: "level1/19"."""
    forms = (path.name, path.stem, path.name.partition("_")[0])
    return name in (*forms, *(f"{path.parent.name}/{form}" for form in forms))


def find_problems(folders, only):
    def in_order(path):
        return int(re.match(r"\d*", path.name)[0] or 0), path.name

    paths = [
        path for folder in folders for path in sorted(folder.resolve().glob("*.py"), key=in_order)
    ]
    names = [name for word in only for name in word.split(",")]
    return [path for path in paths if not names or any(is_named(path, name) for name in names)]


def shrunk(path, folder):
    """The smaller problem's file and its changed sizes, or None and the reason."""
    from shrink import shrink  # it imports PyTorch

    try:
        text, changes = shrink(path.read_text())
    except Exception as error:
        return None, f"{type(error).__name__}: {error}"
    smaller = folder / name_of(path)
    smaller.parent.mkdir(exist_ok=True)
    smaller.write_text(text)
    return smaller, changes


def watch_memory(arguments):
    if arguments.device == "cpu" or arguments.jobs != 1:
        return None
    try:
        return GpuMemory(int(arguments.device.partition(":")[2] or 0))
    except OSError as error:
        print(f"GPU memory is not measured: {error}", file=sys.stderr)
        return None


def memory_figures(memory, verdict):
    need_bytes = (verdict.memory or {}).get("reference_need_bytes")
    limit_bytes = None if need_bytes is None else 3 * need_bytes + 2 * GIB
    return {"gpu_peak_bytes": memory.take_peak_bytes(), "gpu_limit_bytes": limit_bytes}


def judge_one(judge, problem, changes, memory, arguments):
    if problem is None:
        return {"status": "not_shrunk", "codes": [], "message": changes, "elapsed_s": 0}
    if memory:
        time.sleep(RETIRING_S)
        memory.take_peak_bytes()
    options = {name: getattr(arguments, name) for name in ("device", "seed", "timing_budget")}
    verdict = (warpjudge if arguments.one_shot else judge).check(
        problem, problem, allow_pytorch=True, **options
    )
    return {
        "status": verdict.status,
        "codes": [finding["code"] for finding in verdict.findings if finding["severity"] != "note"],
        "message": "" if verdict.accepted else verdict.findings[0]["message"],
        "elapsed_s": verdict.elapsed_s,
        "changes": changes,
        **(memory_figures(memory, verdict) if memory else {}),
        "verdict": verdict,
    }


def is_over_limit(record):
    limit_bytes = record.get("gpu_limit_bytes")
    return limit_bytes is not None and record["gpu_peak_bytes"] > limit_bytes


def describe(record):
    line = f"{record['name'][:48]:49}{record['status']:13}{record['elapsed_s']:6.1f} s"
    if "gpu_peak_bytes" in record:
        line += f"  {record['gpu_peak_bytes'] / GIB:5.1f} GiB"
    if record.get("gpu_limit_bytes"):
        line += f" of {record['gpu_limit_bytes'] / GIB:5.1f}{' OVER' * is_over_limit(record)}"
    message = " ".join(record["message"].split())[:300]
    return f"{line}  {' '.join(record['codes'])}  {message}".rstrip()


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    parser.add_argument("--device", default="auto")
    parser.add_argument(
        "--only", nargs="+", default=[], metavar="NAME", help="19, level1/19 or 19_ReLU"
    )
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--timing-budget", type=float, metavar="SECONDS")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--one-shot", action="store_true", help="so that no idle workers count")
    parser.add_argument("--shrink", action="store_true", help="to milliseconds a call on a CPU")
    parser.add_argument("--save", type=Path, help="a file for every result, as JSON lines")
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    paths = find_problems(arguments.folders, arguments.only)
    if not paths:
        sys.exit("No problem was found.")
    memory = watch_memory(arguments)
    tally, over_limit = collections.Counter(), 0
    with (
        tempfile.TemporaryDirectory() as scratch,
        concurrent.futures.ThreadPoolExecutor(arguments.jobs) as threads,
        warpjudge.Judge(arguments.jobs) as judge,
    ):
        # All are shrunk first, so that the search does not disturb any timing.
        files = [shrunk(p, Path(scratch)) if arguments.shrink else (p, None) for p in paths]
        futures = {
            threads.submit(judge_one, judge, *file, memory, arguments): path
            for path, file in zip(paths, files, strict=True)
        }
        for future in concurrent.futures.as_completed(futures):
            record = {"name": name_of(futures[future]), **future.result()}
            tally[record["status"]] += 1
            over_limit += is_over_limit(record)
            print(describe(record), flush=True)
            if arguments.save:
                with arguments.save.open("a") as file:
                    print(json.dumps(record), file=file)
    print(", ".join(f"{count} {status}" for status, count in tally.most_common()))
    if memory:
        memory.close()
        print(f"{over_limit} over the memory limit")


if __name__ == "__main__":
    main()
