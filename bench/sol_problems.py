"""Judges the smallest workload of each SOL-ExecBench problem's reference against itself.

python bench/sol_problems.py FOLDER --save results.jsonl [--device cpu --most-mib 500]

FOLDER holds one folder for each problem. The smallest problems come first, and those that are in
the file already are left out, so a run can be stopped and taken up again.
"""

import argparse
import collections
import json
import math
import re
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import warpjudge


def bytes_of(tensor, sizes):
    bits = re.search(r"\d+", tensor["dtype"])
    elements = math.prod(sizes.get(axis, axis) for axis in tensor["shape"] or [])
    return elements * (int(bits[0]) if bits else 8) / 8


def read(folder):
    """The reference's source, and the id and the size of the smallest workload."""
    bundle = json.loads(warpjudge.Client.source_of(folder))
    details = bundle["details"]
    tensors = details["inputs"] + details["outputs"]
    mib, workload = min(
        (sum(bytes_of(tensor, one["sizes"]) for tensor in tensors) / 2**20, one["id"])
        for one in details["workloads"]
    )
    return {"name": folder.name, "mib": mib, "workload": workload}, bundle["files"][0]["text"]


def judge_one(judge, folder, reference, workload, arguments):
    with tempfile.NamedTemporaryFile("w", suffix=".py") as candidate:
        candidate.write(reference)
        candidate.flush()
        verdict = judge.check(
            folder,
            candidate.name,
            workloads=workload,
            allow_pytorch=True,
            device=arguments.device,
            timeout=arguments.timeout,
            no_timing=arguments.no_timing,
            seed=0,
        )
    cause = {} if verdict.accepted else verdict.findings[0]
    return {
        "device": arguments.device,
        "status": verdict.status,
        "code": cause.get("code", ""),
        "message": cause.get("message", ""),
        "elapsed_s": verdict.elapsed_s,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--save", type=Path, required=True)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--timeout", type=float, default=120)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--no-timing", action="store_true")
    parser.add_argument("--least-mib", type=float, default=0)
    parser.add_argument("--most-mib", type=float, default=math.inf, help="of inputs and outputs")
    arguments = parser.parse_args()
    problems = [read(path.parent) for path in arguments.folder.glob("*/definition.json")]
    print(f"{len(problems)} are read", flush=True)
    with arguments.save.open("a+") as saved, warpjudge.Judge(arguments.jobs) as judge:
        saved.seek(0)
        records = {record["name"]: record for record in map(json.loads, saved)}

        def add(record, reference):
            if (
                record["name"] in records
                or not arguments.least_mib <= record["mib"] <= arguments.most_mib
            ):
                return
            folder = arguments.folder / record["name"]
            record |= judge_one(judge, folder, reference, record["workload"], arguments)
            records[record["name"]] = record
            print(json.dumps(record) + "\n", end="", file=saved, flush=True)

        problems.sort(key=lambda problem: problem[0]["mib"])
        with ThreadPoolExecutor(arguments.jobs) as threads:
            list(threads.map(add, *zip(*problems, strict=True)))
    tally = collections.Counter(record["code"] or "accepted" for record in records.values())
    print(dict(tally), f"and {len(problems) - len(records)} of other sizes")


if __name__ == "__main__":
    main()
