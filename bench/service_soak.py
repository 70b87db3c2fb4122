"""Sends one service a long mixed load on the CPU, and watches its memory, files and disk.

A fifth of the requests crash, hang or are malformed. Every answer is checked. Verdicts are untimed
unless --timed is given, since timing takes most of a small verdict.
"""

import argparse
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from serve.load import Service, mixed_cases, send_case

COMMAND = Path(sys.executable).parent / "warpjudge"
SETTLING_S = 5  # Workers are ended and replaced in the background.


def family_of(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [child for path in lists for child in path.read_text().split()]
    return [pid, *(member for child in children for member in family_of(child))]


def memory_mib(pid):
    """Private pages, and its share of those that forks have in common."""
    figures = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return int(figures.split("Pss_Anon:")[1].split()[0]) / 1024


def disk_mib(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 2**20


def describe(service, folder):
    pid = service.process.pid
    family = family_of(pid)
    cache = folder / "cache"
    return (
        f"{memory_mib(pid):.1f} MiB, {sum(map(memory_mib, family)):.0f} MiB in all {len(family)} "
        f"processes, {len(os.listdir(f'/proc/{pid}/fd'))} open files, "
        f"{len(list(cache.rglob('*')))} entries of {disk_mib(cache):.1f} MiB in the cache, "
        f"{disk_mib(folder / 'state'):.1f} MiB in the store"
    )


def is_answered_rightly(service, number, case, timed):
    body, expected = case
    if isinstance(body, dict):
        body = body | {"options": body["options"] | {"no_timing": not timed}}
    try:
        send_case(service, number, (body, expected))
    except AssertionError as error:
        print(f"request {number} should be {expected}: {error}")
        return False
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--requests", type=int, default=1100, help="in each round")
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--timed", action="store_true")
    arguments = parser.parse_args()
    wrong, start = 0, time.monotonic()
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(arguments.clients) as pool:
        folder = Path(name)
        env = {"WARPJUDGE_CACHE": str(folder / "cache")}
        with Service(COMMAND, f"--state={folder / 'state'}", env=env) as service:
            for seed in range(arguments.rounds):
                cases = enumerate(mixed_cases(arguments.requests, seed), seed * arguments.requests)
                answers = [
                    pool.submit(is_answered_rightly, service, *case, arguments.timed)
                    for case in cases
                ]
                wrong += sum(not answer.result() for answer in answers)
                time.sleep(SETTLING_S)
                verdicts = service.metric("warpjudge_jobs_total")
                print(
                    f"{time.monotonic() - start:.0f} s, {verdicts:.0f} verdicts, "
                    f"{wrong} wrong answers: {describe(service, folder)}",
                    flush=True,
                )
    sys.exit(wrong > 0)


if __name__ == "__main__":
    main()
