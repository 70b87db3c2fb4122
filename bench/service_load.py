"""Sends a mixed load to `warpjudge serve` on the CPU, and measures what it adds to a verdict.

A fifth of the requests crash, hang or are malformed. Any wrong or missing answer ends the run.
"""

import argparse
import os
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from serve.load import Service, mixed_cases, send_all

COMMAND = Path(sys.executable).parent / "warpjudge"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=200)
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--spare-core",
        action="store_true",
        help="keep verdicts off one core, which the sockets' thread and the clients get",
    )
    arguments = parser.parse_args()
    spare, *others = sorted(os.sched_getaffinity(0))
    if arguments.spare_core:
        os.sched_setaffinity(0, others)
    cases = mixed_cases(arguments.requests, arguments.seed)
    with Service(COMMAND) as service:
        if arguments.spare_core:
            for main_thread in (os.getpid(), service.process.pid):
                os.sched_setaffinity(main_thread, [spare])
        start = time.monotonic()
        added_ms = sorted(1e3 * seconds for seconds in send_all(service, cases, arguments.clients))
        elapsed_s = time.monotonic() - start
    print(f"{len(cases)} right answers in {elapsed_s:.0f} s, {len(added_ms)} of them verdicts")
    print(
        f"added to a verdict: median {statistics.median(added_ms):.1f} ms, "
        f"95th percentile {added_ms[len(added_ms) * 95 // 100]:.1f} ms, "
        f"most {added_ms[-1]:.1f} ms; "
        f"{sum(ms >= 10 for ms in added_ms)} at 10 ms or more"
    )


if __name__ == "__main__":
    main()
