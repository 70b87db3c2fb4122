"""Does a profile name the planted cause, agree with ncu, tell noise from change, and come soon?"""

import argparse
import collections
import json
import statistics
import tempfile
import time
from pathlib import Path

import ncu
from planted import KERNELS, multiply_adds

import warpjudge

ROOT = Path(__file__).resolve().parents[2]
SMALL = (ROOT / "problems/rank_mean_fixed.py", ROOT / "examples/mean_cuda.py")
TINY_KERNEL = ROOT / "examples/mean_vrank.py"
THINKING_S = 1  # between an author's attempts, in which the judge gets its next workers ready

Files = tuple[Path, Path]


def profiled(judge: warpjudge.Judge, files: Files, **options: Path) -> warpjudge.Verdict:
    verdict = judge.profile(*files, device="cuda", **options)
    if not verdict.profile:
        raise SystemExit(f"{files[1].name} is {verdict.status}: {verdict.findings[0]['message']}")
    return verdict


def causes(
    judge: warpjudge.Judge, cases: list[tuple[Files, str]], shows_text: bool
) -> list[warpjudge.Verdict]:
    verdicts = []
    for files, cause in cases:
        verdicts.append(profiled(judge, files))
        profile = verdicts[-1].profile
        codes = [hint["code"] for hint in profile["hints"]]
        print(
            f"{'found ' if cause in [profile['class'], *codes[:1]] else 'MISSED'} {cause} in "
            f"{files[1].stem}: {profile['class']}-bound, {', '.join(codes)}; "
            f"{len(profile['text'])} characters"
        )
        if shows_text:
            print(profile["text"])
    return verdicts


def record(verdicts: list[warpjudge.Verdict], path: Path) -> None:
    """All that a diagnosis rests on, for tests/unit/diagnosis_test.cpp."""
    lines = []
    for verdict in verdicts:
        side, roofline = verdict.profile["candidate"], verdict.profile["roofline"]
        work = [{k: v for k, v in one.items() if k != "counters"} for one in side["work"]]
        evidence = side | {"work": work, "gpu": verdict.hardware["gpu"]}
        evidence |= {key: roofline[key] for key in ("ceilings", "least_work")}
        lines.append(f'"{Path(verdict.candidate["path"]).stem}": {json.dumps(evidence)}')
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def latency(judge: warpjudge.Judge, runs: int = 5) -> None:
    times_s = []
    for _ in range(runs):
        time.sleep(THINKING_S)
        start = time.perf_counter()
        verdict = profiled(judge, SMALL)
        times_s.append(time.perf_counter() - start)
    stages = ", ".join(f"{stage['name']} {stage['elapsed_s']:.2f}" for stage in verdict.stages)
    print(
        f"a profile takes {statistics.median(times_s):.2f} s, {min(times_s):.2f} to "
        f"{max(times_s):.2f} in {runs} runs ({stages}), "
        f"and has {len(verdict.profile['text'])} characters"
    )


def deltas(judge: warpjudge.Judge, files: Files, earlier: Path, runs: int) -> None:
    found = [profiled(judge, files, against=earlier).profile["delta"] for _ in range(runs)]
    ratios = [delta["speedup"] for delta in found]
    print(
        f"{files[1].stem} against {earlier.stem}: "
        f"{dict(collections.Counter(delta['change'] for delta in found))}, "
        f"speedups {min(ratios):.3f} to {max(ratios):.3f}"
    )


def main() -> None:
    all_parts = ["causes", "latency", "delta", "ncu"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=all_parts, default=all_parts)
    parser.add_argument(
        "--at-floor", type=Path, default=SMALL[1], help="a kernel for the 4x16x48 mean"
    )
    parser.add_argument("--record", type=Path, help="where to write the evidence")
    parser.add_argument("--text", action="store_true", help="print each profile")
    parser.add_argument("--runs", type=int, default=20, help="of a kernel against itself")
    arguments = parser.parse_args()

    with warpjudge.Judge() as judge, tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if {"causes", "ncu"} & set(arguments.parts):
            cases = [(kernel.write(folder), kernel.cause) for kernel in KERNELS]
            verdicts = causes(
                judge, [*cases, ((SMALL[0], arguments.at_floor), "at_floor")], arguments.text
            )
            print(verdicts[0].hardware["gpu"])
            if arguments.record:
                record(verdicts, arguments.record)
        if "latency" in arguments.parts:
            latency(judge)
        if "delta" in arguments.parts:
            deltas(judge, (SMALL[0], TINY_KERNEL), TINY_KERNEL, arguments.runs)
            _, earlier = multiply_adds("fma_bound", 1000).write(folder)
            deltas(judge, multiply_adds("fma_slower", 1100).write(folder), earlier, 3)
        if "ncu" in arguments.parts:
            judge.close()
            ncu.compare(verdicts)


if __name__ == "__main__":
    main()
