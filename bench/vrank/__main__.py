"""Times vrank beside eager PyTorch, torch.compile and a plain read: python bench/vrank"""

import argparse
import importlib
import json
import sys
from pathlib import Path

import random_shapes
import torch
from cases import DTYPES, OPERATIONS, SUITES, Case, parse_shape, suite_cases
from measure import measure, measure_host_time, precompile
from report import HEADER, format_row, plot, summarise


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python bench/vrank", description=__doc__)
    default_device = "cuda" if torch.cuda.is_available() else "cpu"
    parser.add_argument("--device", choices=["cpu", "cuda"], default=default_device)
    parser.add_argument("--suite", nargs="+", choices=SUITES, default=SUITES)
    parser.add_argument(
        "--shape",
        nargs="+",
        type=parse_shape,
        help="in place of the suites: sizes and the axis, as in 8x2^24 or 8192x8x6144:1",
    )
    parser.add_argument(
        "--random", type=int, metavar="N", help="in place of the suites: the mean of N shapes"
    )
    parser.add_argument("--seed", type=int, default=0, help="for --random")
    parser.add_argument("--op", choices=OPERATIONS, default="mean", help="for --shape")
    parser.add_argument("--dtype", nargs="+", choices=DTYPES, default=["fp32", "bf16"])
    parser.add_argument("--no-compile", action="store_true", help="skip torch.compile")
    parser.add_argument("--json", action="store_true", help="JSON on stdout; the table on stderr")
    parser.add_argument("--plot", type=Path, metavar="PNG", help="draw the first suite")
    options = parser.parse_args()
    if options.random is not None and (options.random < 1 or options.shape or options.plot):
        parser.error("--random takes a positive count, and neither --shape nor --plot")
    return options


def select_cases(options: argparse.Namespace) -> dict[str, list[Case]]:
    if options.random:
        return {}
    if options.shape is None:
        return {name: suite_cases(name, options.device, options.dtype) for name in options.suite}
    pairs = [(dtype, shape) for dtype in options.dtype for shape in options.shape]
    return {"chosen": [Case("chosen", options.op, dtype, *shape) for dtype, shape in pairs]}


def run_random(options: argparse.Namespace, timer, text) -> dict:
    cases = random_shapes.draw_cases(options.random, options.seed, options.device, options.dtype)
    print(f"\n{random_shapes.HEADER}", file=text)
    rows = []
    for row in random_shapes.measure(cases, options.device, timer):
        rows.append(row)
        print(random_shapes.format_row(row), file=text, flush=True)
    summary = random_shapes.summarise(rows)
    for name, value in summary.items():
        print(f"  {name.replace('_', ' ')}: {round(value, 3)}", file=text)
    return {"rows": rows, "summary": summary}


def main() -> None:
    options = parse_arguments()
    if options.device == "cuda" and not torch.cuda.is_available():
        sys.exit("--device cuda needs a GPU, and PyTorch finds none")
    torch.manual_seed(0)
    text = sys.stderr if options.json else sys.stdout
    timer = importlib.import_module("gpu" if options.device == "cuda" else "cpu").Timer()
    print(f"{timer.hardware}; torch {torch.__version__}", file=text)
    # First, because CUPTI slows every launch once it has been loaded.
    host = measure_host_time(options.device)
    print("A call in a loop: {vrank_us:.2f} µs; eager {eager_us:.2f} µs".format(**host), file=text)

    results = {"random": run_random(options, timer, text)} if options.random else {}
    for suite, cases in select_cases(options).items():
        # Each shape takes seconds to compile, so the long suites go without.
        with_compile = not options.no_compile and suite in ("mean", "chosen")
        if with_compile:
            precompile(cases, options.device)
        print(f"\n{HEADER}", file=text)
        rows = []
        for case in cases:
            rows.append(measure(case, options.device, timer, with_compile))
            print(format_row(rows[-1]), file=text, flush=True)
        results[suite] = {"rows": rows, "summary": summarise(rows)}
        for name, ratio in results[suite]["summary"].items():
            print(f"  {name.replace('_', ' ')}: {ratio:.3f}", file=text)

    if options.json:
        about = {"hardware": timer.hardware, "torch": torch.__version__}
        print(json.dumps({**about, "host_time": host, "suites": results}))
    if options.plot:
        plot(next(iter(results.values()))["rows"], timer.hardware, options.plot)


if __name__ == "__main__":
    main()
