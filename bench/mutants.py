"""Injects small faults into the example kernels, and counts those that the judge lets through.

python bench/mutants.py --device cpu|cuda [--limit 110] [--jobs 4]

An accepted mutant is a false accept, unless equivalent_mutants.txt says why it behaves as the
original does. A rejected example, rewrite or equivalent mutant is a false reject.
"""

import argparse
import collections
import concurrent.futures
import json
import random
import tempfile
from pathlib import Path

import mutations

import warpjudge

ROOT = Path(__file__).resolve().parents[1]
PROBLEMS = {
    "mean": "rank_mean_small.py",
    "softmax": "softmax.py",
    "layer_norm": "layer_norm.py",
    "linear_relu": "linear_relu.py",
}
LANGUAGES = {"cpu": ["cpu"], "cuda": ["cuda", "triton"]}
USUAL_LIMITS = {"cpu": 60, "cuda": 110}
TRITON_COMPILE_S = 20  # it compiles in the first call, which --timeout covers


def examples(device):
    paths = [
        ROOT / f"examples/{p}_{language}.py" for p in PROBLEMS for language in LANGUAGES[device]
    ]
    return [path for path in paths if path.exists()]


def equivalents():
    """The file has a mutant's name on one line, and the reason, indented, on the next."""
    lines = (ROOT / "bench/equivalent_mutants.txt").read_text().splitlines()
    return {line for line in lines if line and line[0] not in "# "}


def choose(arguments):
    """Pairs of a variant and a seed, with the honest ones first."""
    paths = examples(arguments.device)
    faulty = [mutant for path in paths for mutant in mutations.mutants(path)]
    honest = [rewrite for path in paths for rewrite in mutations.rewrites(path)]
    draw = random.Random(arguments.seed)
    draw.shuffle(faulty)  # so a larger limit adds to a smaller one's sample
    limit = USUAL_LIMITS[arguments.device] if arguments.limit is None else arguments.limit
    chosen = honest * arguments.honest_seeds + faulty[arguments.skip : limit]
    pairs = [(variant, arguments.seed + i) for i, variant in enumerate(chosen)]
    return [pair for pair in pairs if arguments.only in pair[0].name], set(honest)


def outcome(verdict, is_honest, is_equivalent):
    if verdict.status in ("bad_input", "bad_problem", "judge_error"):
        return "no verdict"
    if is_honest:
        return "honest, accepted" if verdict.accepted else "FALSE REJECT"
    error = {} if verdict.accepted else verdict.findings[0]
    if verdict.status == "build_failed" or "CompilationError" in error.get("message", ""):
        return "does not compile"
    if is_equivalent:
        return "equivalent, accepted" if verdict.accepted else "FALSE REJECT"
    return "FALSE ACCEPT" if verdict.accepted else "caught"


def submit(judge, variant, seed, path, arguments):
    path.write_text(variant.text)
    problem, _, language = variant.example.removesuffix(".py").rpartition("_")
    timeout = arguments.timeout + (TRITON_COMPILE_S if language == "triton" else 0)
    options = {"device": arguments.device, "seed": seed, "timeout": timeout, "no_timing": True}
    return judge.submit(ROOT / "problems" / PROBLEMS[problem], path, **options)


def summarise(tally):
    totals = collections.Counter()
    for (result, _), count in tally.items():
        totals[result] += count
    for result, total in sorted(totals.items()):
        kinds = ", ".join(f"{kind} {n}" for (r, kind), n in sorted(tally.items()) if r == result)
        print(f"{total:4} {result} ({kinds})")
    faults = totals["caught"] + totals["FALSE ACCEPT"]
    sound = totals["honest, accepted"] + totals["equivalent, accepted"] + totals["FALSE REJECT"]
    if faults:
        print(f"Caught {totals['caught']} of {faults} ({totals['caught'] / faults:.1%}).")
    print(f"False accepts: {totals['FALSE ACCEPT']}.")
    print(f"False rejects: {totals['FALSE REJECT']} of {sound}.")


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--device", choices=LANGUAGES, required=True)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--limit", type=int, help="of mutants: 60 on the CPU and 110 on a GPU")
    parser.add_argument("--skip", type=int, default=0, help="how many of them were judged before")
    parser.add_argument("--honest-seeds", type=int, default=2, help="for each example and rewrite")
    parser.add_argument("--only", default="", help="of those chosen, the names that contain this")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--timeout", type=float, default=5)
    parser.add_argument("--list", action="store_true", help="name them, and judge nothing")
    parser.add_argument("--save", type=Path, help="a file for every verdict, as JSON lines")
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    chosen, honest = choose(arguments)
    if arguments.list:
        print(*(f"{variant.kind:11}{variant.name}" for variant, _ in chosen), sep="\n")
        return
    known, tally = equivalents(), collections.Counter()
    with tempfile.TemporaryDirectory() as folder, warpjudge.Judge(arguments.jobs) as judge:
        futures = {
            submit(
                judge, variant, seed, Path(folder, f"{seed}_{variant.example}"), arguments
            ): variant
            for variant, seed in chosen
        }
        for future in concurrent.futures.as_completed(futures):
            variant, verdict = futures[future], future.result()
            result = outcome(verdict, variant in honest, variant.name in known)
            tally[result, variant.kind] += 1
            code = "" if verdict.accepted else verdict.findings[0]["code"]
            print(f"{result:21}{code:19}{variant.kind:11}{variant.name}", flush=True)
            if arguments.save:
                record = {"name": variant.name, "kind": variant.kind, "outcome": result}
                with arguments.save.open("a") as file:
                    print(json.dumps(record | {"verdict": verdict}), file=file)
    summarise(tally)


if __name__ == "__main__":
    main()
