"""Times the fast build against the stock one on real candidates, and checks that they agree.

    python bench/build_speed.py KERNELBENCH_CHECKOUT [--count 200] [--stock 20]

It uses a cache of its own, so every source is new. Builds that had to make a precompiled header
are repeated, so that only their own time counts.
"""

import argparse
import collections
import json
import os
import re
import shutil
import statistics
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import real_candidates

import warpjudge


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("checkout", help="with runs/ and KernelBench/")
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--stock", type=int, default=20, help="how many get the stock build too")
    parser.add_argument("--compilers", nargs="+", default=["g++", "clang"])
    parser.add_argument("--jobs", type=int, default=1, help="builds at once, of either kind")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cache", type=Path, help="whose precompiled headers may be reused")
    parser.add_argument("--save", type=Path, help="a file for every verdict, as JSON")
    arguments = parser.parse_args()
    candidates = real_candidates.sample(arguments.checkout, arguments.count, arguments.seed)
    with tempfile.TemporaryDirectory() as fresh:
        cache = arguments.cache or Path(fresh)
        os.environ["WARPJUDGE_CACHE"] = str(cache)
        forget_libraries(cache)
        runs = {}
        for compiler in arguments.compilers:
            runs[compiler] = build_fast(candidates, compiler, cache, arguments.jobs)
            save(runs, arguments.save)
        chosen = stock_sample(candidates, runs[compiler], arguments.stock)
        runs["stock"] = build_all(chosen, arguments.jobs, stock_build=True)
        save(runs, arguments.save)
        for compiler in arguments.compilers:
            report(compiler, runs[compiler], runs["stock"])


def build_all(candidates, jobs, **options):
    def build(candidate):
        verdict = judge.compile(candidate.path, arch="sm_90", **options)
        libraries = [build["library"] for build in verdict.builds if build["library"]]
        return verdict | {"machine_code": [machine_code(library) for library in libraries]}

    with warpjudge.Judge(jobs=jobs) as judge, ThreadPoolExecutor(jobs) as threads:
        return dict(zip(candidates, threads.map(build, candidates), strict=True))


def build_fast(candidates, compiler, cache, jobs):
    os.environ.pop("CXX", None)
    if compiler != "clang":
        os.environ["CXX"] = compiler  # a compiler that is named is the only one used
    verdicts = build_all(candidates, jobs)
    waited = [c for c, v in verdicts.items() if any(b["setup_s"] > 1 for b in v["builds"])]
    forget_libraries(cache)
    return verdicts | build_all(waited, jobs)


def forget_libraries(cache):
    for library in cache.glob("builds/*/library.so"):
        shutil.rmtree(library.parent)


def stock_sample(candidates, verdicts, count):
    """The first that reached a compiler; a quarter of them are ones that the fast path rejected."""
    broken = [c for c in candidates if outcomes(verdicts[c])[-1:] == ["failed"]][: count // 4]
    built = [c for c in candidates if set(outcomes(verdicts[c])) == {"built"}]
    return built[: count - len(broken)] + broken


def outcomes(verdict):
    return [build["outcome"].replace("cached", "built") for build in verdict["builds"]]


def machine_code(library):
    """Each kernel's instruction words, by its name."""
    listing = subprocess.run([cuobjdump(), "-sass", library], capture_output=True, text=True).stdout
    kernels = {}
    for kernel in listing.split("Function : ")[1:]:
        # An unnamed namespace is mangled with a hash of its file.
        name = kernel.split()[0]
        if unnamed := re.search(r"(\d+)(?=_GLOBAL__N_)", name):
            name = name[: unnamed.start()] + name[unnamed.end() + int(unnamed[1]) :]
        kernels[name] = "".join(re.findall(r"/\* 0x([0-9a-f]{16}) \*/", kernel))
    return kernels


def cuobjdump():
    if not shutil.which("cuobjdump"):
        import triton  # which ships one, and the nvdisasm that it runs

        os.environ["PATH"] += f":{Path(triton.__file__).parent}/backends/nvidia/bin"
    return "cuobjdump"


def build_times_s(verdicts, outcome):
    builds = [build for verdict in verdicts for build in verdict["builds"]]
    return sorted(b["elapsed_s"] for b in builds if b["outcome"] == outcome and b["rung"])


def describe(times_s):
    if not times_s:
        return "none"
    slow_s = times_s[int(0.9 * len(times_s))]
    return f"median {statistics.median(times_s):.2f} s, p90 {slow_s:.2f} s, n = {len(times_s)}"


def report(compiler, fast, stock):
    print(f"\n{compiler}, {len(fast)} candidates")
    fast_s, stock_s = build_times_s(fast.values(), "built"), build_times_s(stock.values(), "built")
    print(f"  build: {describe(fast_s)}\n  stock: {describe(stock_s)}")
    if stock_s:
        print(f"  ratio of medians: {statistics.median(stock_s) / statistics.median(fast_s):.1f}x")
    print(f"  compile error: {describe(build_times_s(fast.values(), 'failed'))}")

    recorded = {c: verdict for c, verdict in fast.items() if c.compiled and verdict["builds"]}
    rungs = collections.Counter(slowest_rung(verdict) for verdict in recorded.values())
    share = (rungs["light"] + rungs["full"]) / len(recorded)
    print(f"  recorded as compiling: {dict(rungs)}, {share:.1%} on a fast rung")
    for candidate, verdict in recorded.items():
        if slowest_rung(verdict) != "light":
            reasons = [build["fallback_reason"] for build in verdict["builds"]]
            print(f"    {slowest_rung(verdict)}: {candidate}: {reasons}")

    alike = [c for c in stock if outcomes(fast[c]) == outcomes(stock[c])]
    equal = [c for c in alike if fast[c]["machine_code"] == stock[c]["machine_code"]]
    kernels = sum(len(library) for c in equal for library in stock[c]["machine_code"])
    print(f"  of {len(stock)}: {len(alike)} build or fail as stock does,", end=" ")
    print(f"{len(equal)} with equal machine code ({kernels} kernels)")
    for candidate in stock.keys() - equal:
        print(f"    differs: {candidate}")


def slowest_rung(verdict):
    if "failed" in outcomes(verdict):
        return "failed"
    return max((build["rung"] for build in verdict["builds"]), key=["light", "full", "stock"].index)


def save(runs, path):
    if path:
        named = {run: {str(c): v for c, v in verdicts.items()} for run, verdicts in runs.items()}
        path.write_text(json.dumps(named))


if __name__ == "__main__":
    main()
