"""Judges real candidates on the GPU, and lists those whose verdict differs from the recorded one.

python bench/real_verdicts.py KERNELBENCH_CHECKOUT [--count 30]
"""

import argparse
import collections
import json
import runpy
from pathlib import Path

import real_candidates
import torch

import warpjudge


def input_bytes(problem):
    """Without making them."""
    with torch.device("meta"):
        inputs = runpy.run_path(str(problem))["get_inputs"]()
    return sum(value.nbytes for value in inputs if isinstance(value, torch.Tensor))


def choose(arguments):
    chosen = []
    for candidate in real_candidates.sample(arguments.checkout, None, arguments.seed):
        if candidate.compiled and input_bytes(candidate.problem) <= arguments.most_mib * 2**20:
            chosen.append(candidate)
        if len(chosen) == arguments.count:
            break
    return chosen[arguments.skip :]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("checkout", help="with runs/ and KernelBench/")
    parser.add_argument("--count", type=int, default=30)
    parser.add_argument("--skip", type=int, default=0, help="how many of them were judged before")
    parser.add_argument("--most-mib", type=int, default=128, help="of a problem's inputs")
    parser.add_argument("--timeout", type=float, default=120)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--save", type=Path, help="a file for every verdict, as JSON lines")
    arguments = parser.parse_args()
    options = {"device": "cuda", "seed": arguments.seed, "timeout": arguments.timeout}
    tally = collections.Counter()
    with warpjudge.Judge() as judge:
        futures = {c: judge.submit(c.problem, c.path, **options) for c in choose(arguments)}
        for candidate, future in futures.items():
            verdict = future.result()
            recorded = "correct" if candidate.correct else "incorrect"
            rungs = "+".join(sorted({str(build["rung"]) for build in verdict.builds}))
            tally[recorded, verdict.status, rungs] += 1
            if verdict.accepted != candidate.correct:
                why = "" if verdict.accepted else verdict.findings[0]["message"][:300]
                print(f"{candidate}: recorded {recorded}, now {verdict.status}. {why}", flush=True)
            if arguments.save:
                with arguments.save.open("a") as file:
                    print(json.dumps(verdict), file=file)
    for (recorded, status, rungs), count in sorted(tally.items()):
        print(f"{count:3} recorded {recorded}, now {status} ({rungs})")


if __name__ == "__main__":
    main()
