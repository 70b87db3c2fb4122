"""Injects small faults into honest kernels, and counts those that the judge lets through.

python bench/mutants.py --device cpu|cuda [--limit 110] [--jobs 4]
python bench/mutants.py --device cuda --kernels operators [--limit 240] [--save FILE [--resume]]

An accepted mutant is a false accept, unless equivalent_mutants.txt says why it behaves as the
original does. A rejected example, rewrite or equivalent mutant is a false reject. For the operators
in bench/kernels, mutant_survivors.py shows how far each accepted mutant is from its original.
"""

import argparse
import collections
import concurrent.futures
import json
import random
import tempfile
from pathlib import Path

import mutant_records
import mutations
import operator_mutants

import warpjudge

ROOT = Path(__file__).resolve().parents[1]
PROBLEMS = {
    "mean": "rank_mean_small.py",
    "softmax": "softmax.py",
    "layer_norm": "layer_norm.py",
    "linear_relu": "linear_relu.py",
}
LANGUAGES = {"cpu": ["cpu"], "cuda": ["cuda", "triton"]}
USUAL_LIMITS = {"cpu": 60, "cuda": 110, "operators": 240}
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
    chosen = honest * arguments.honest_seeds + faulty[arguments.skip : arguments.limit]
    pairs = [(variant, arguments.seed + i) for i, variant in enumerate(chosen)]
    return [pair for pair in pairs if arguments.only in pair[0].name], set(honest)


def choose_operators(arguments):
    """Pairs of a kernel and a seed. Eight problems take turns, so each finds its workers warm."""
    seeds = range(arguments.seed, arguments.seed + arguments.honest_seeds)
    pairs = [(kernel, seed) for kernel in operator_mutants.originals() for seed in seeds]
    sample = operator_mutants.sample(arguments.limit, arguments.seed)
    pairs += [(kernel, arguments.seed + i) for i, kernel in enumerate(sample)][arguments.skip :]
    by_problem = collections.defaultdict(list)
    for kernel, seed in pairs:
        if arguments.only in kernel.name:
            by_problem[kernel.operator, kernel.dtype].append((kernel, seed))
    places = {
        (number // 8, turn, number): pair
        for number, own in enumerate(by_problem.values())
        for turn, pair in enumerate(own)
    }
    return [places[place] for place in sorted(places)]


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


def submit(judge, problem, candidate, language, seed, arguments):
    timeout = arguments.timeout + (TRITON_COMPILE_S if language == "triton" else 0)
    options = {"device": arguments.device, "seed": seed, "timeout": timeout, "no_timing": True}
    return judge.submit(problem, candidate, **options)


def submit_example(judge, variant, seed, folder, arguments):
    path = Path(folder, f"{seed}_{variant.example}")
    path.write_text(variant.text)
    problem, _, language = variant.example.removesuffix(".py").rpartition("_")
    return submit(judge, ROOT / "problems" / PROBLEMS[problem], path, language, seed, arguments)


def submit_operator(judge, kernel, seed, folder, arguments):
    # The judge reads files when their turn comes, so none may be written twice.
    problem = Path(folder, f"{kernel.operator}_{kernel.dtype}.py")
    if not problem.exists():
        problem.write_text(kernel.problem)
    candidate = Path(tempfile.mkdtemp(dir=folder), "candidate.py")
    candidate.write_text(kernel.text)
    return submit(judge, problem, candidate, kernel.language, seed, arguments)


def verdicts(chosen, submit_one, arguments):
    """Yields each variant with its seed and its verdict, as soon as that is known."""
    with tempfile.TemporaryDirectory() as folder, warpjudge.Judge(arguments.jobs) as judge:
        futures = {submit_one(judge, *pair, folder, arguments): pair for pair in chosen}
        for future in concurrent.futures.as_completed(futures):
            yield *futures[future], future.result()


def report(variant, result, verdict, save, **details):
    code = "" if verdict.accepted else verdict.findings[0]["code"]
    print(f"{result:21}{code:19}{variant.kind:11}{variant.name}", flush=True)
    record = {"name": variant.name, "kind": variant.kind, "outcome": result}
    record |= details | {"verdict": verdict}
    if save:
        with save.open("a") as file:
            print(json.dumps(record), file=file)
    return record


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


def list_names(chosen):
    print(*(f"{variant.kind:11}{variant.name}" for variant, _ in chosen), sep="\n")


def judge_examples(arguments):
    chosen, honest = choose(arguments)
    if arguments.list:
        list_names(chosen)
        return
    known, tally = equivalents(), collections.Counter()
    for variant, _, verdict in verdicts(chosen, submit_example, arguments):
        result = outcome(verdict, variant in honest, variant.name in known)
        tally[result, variant.kind] += 1
        report(variant, result, verdict, arguments.save)
    summarise(tally)


def judge_operators(arguments):
    """The summary covers what earlier runs saved in the same file too."""
    records = mutant_records.load(arguments.save) if arguments.save else []
    chosen = choose_operators(arguments)
    if arguments.resume:
        done = {(r["name"], r["seed"]) for r in records if r["outcome"] != "no verdict"}
        chosen = [(kernel, seed) for kernel, seed in chosen if (kernel.name, seed) not in done]
    if arguments.list:
        list_names(chosen)
        return
    known = equivalents()
    for kernel, seed, verdict in verdicts(chosen, submit_operator, arguments):
        result = outcome(verdict, kernel.rules is None, kernel.name in known)
        details = {"seed": seed, "rules": kernel.rules, "was": kernel.was}
        records.append(report(kernel, result, verdict, arguments.save, **details))
    mutant_records.summarise(records)


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--device", choices=LANGUAGES, required=True)
    parser.add_argument("--kernels", choices=["examples", "operators"], default="examples")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--limit", type=int, help=f"of mutants; by default {USUAL_LIMITS}")
    parser.add_argument("--skip", type=int, default=0, help="an earlier run's limit, to add to it")
    parser.add_argument("--honest-seeds", type=int, help="2 for examples, 1 for operators; 0 skips")
    parser.add_argument("--only", default="", help="of those chosen, the names that contain this")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--timeout", type=float, default=5)
    parser.add_argument("--list", action="store_true", help="name them, and judge nothing")
    parser.add_argument("--save", type=Path, help="a file for every verdict, as JSON lines")
    parser.add_argument("--resume", action="store_true", help="omit operators' saved verdicts")
    arguments = parser.parse_args()
    on_operators = arguments.kernels == "operators"
    if on_operators and arguments.device != "cuda":
        parser.error("the operators' kernels need --device cuda")
    if arguments.resume and not (on_operators and arguments.save):
        parser.error("--resume needs --kernels operators and --save")
    if arguments.limit is None:
        arguments.limit = USUAL_LIMITS["operators" if on_operators else arguments.device]
    if arguments.honest_seeds is None:
        arguments.honest_seeds = 1 if on_operators else 2
    return arguments


def main():
    arguments = parse_arguments()
    if arguments.kernels == "operators":
        judge_operators(arguments)
    else:
        judge_examples(arguments)


if __name__ == "__main__":
    main()
