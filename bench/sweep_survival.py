"""Interrupts a sweep of 100 items on the CPU, and checks that each ends up recorded exactly once.

`local` kills the command five times at random. `slurm` starts a one-node Slurm, cancels one of
three tasks, and pre-empts the others.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from sweep.survival import Trial, local_slurm

COMMAND = Path(sys.executable).parent / "warpjudge"
SIZE = {"problems": 10, "samples": 5, "timed": True}


def kill_five_times(folder, seed):
    with Trial(COMMAND, folder, seed=seed, **SIZE) as trial:
        trial.kill_at_random(5)
        trial.finish(trial.start())
    return trial


def cancel_and_preempt(folder, seed):
    with local_slurm() as env, Trial(COMMAND, folder, seed=seed, env=env, **SIZE) as trial:
        command = trial.start("--engine=slurm", "--tasks=3")
        trial.cancel_a_task(command)
        trial.await_random_moment(command, trial.items // 4)
        urgent = ("--partition=urgent", "--exclusive", "--output=/dev/null", "--wrap=true")
        trial.slurm("sbatch", "--wait", *urgent)
        trial.note_interruption()
        trial.finish(command)
    logs = [path.read_text() for path in trial.run_folder.glob("slurm/*.log")]
    assert any("PREEMPTION" in log for log in logs)
    print(f"{len(logs)} tasks were started {sum(log.count('Judging on') for log in logs)} times")
    return trial


def main():
    engines = {"local": kill_five_times, "slurm": cancel_and_preempt}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", choices=engines)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        start = time.monotonic()
        trial = engines[arguments.engine](Path(folder), arguments.seed)
        elapsed_s = time.monotonic() - start
        repeated = trial.audit()
    ended = [sum(b'"type":"ending"' in text for text in s.values()) for s in trial.snapshots]
    print(f"{trial.items} items, each recorded once, in {elapsed_s:.0f} s")
    print(f"interrupted with {', '.join(map(str, ended))} of them ended")
    print(f"{repeated} of {len(trial.server.requests)} requests repeated one that was cut off")


if __name__ == "__main__":
    main()
