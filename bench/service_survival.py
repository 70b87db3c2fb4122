"""Kills `warpjudge serve` again and again while clients send it jobs, and checks every answer."""

import argparse
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from serve.survival import judge_through_kills

COMMAND = Path(sys.executable).parent / "warpjudge"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1000)
    parser.add_argument("--kills", type=int, default=10)
    parser.add_argument("--clients", type=int, default=16)
    arguments = parser.parse_args()
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as state:
        interrupted = judge_through_kills(COMMAND, Path(state), **vars(arguments))
    print(
        f"{arguments.jobs} jobs have one result each, and each group one seed, after "
        f"{arguments.kills} kills that interrupted {interrupted} ({time.monotonic() - start:.0f} s)"
    )


if __name__ == "__main__":
    main()
