"""How noisy is a verdict? Judges a reference against itself, where every speedup should be 1."""

import argparse
import statistics
from pathlib import Path

import warpjudge

DEFAULT_PROBLEM = Path(__file__).resolve().parents[1] / "problems/rank_mean_fixed.py"
# How far from 1 the speedup should stay, by its timer.
ALLOWED = {"call": 0.05, "device": 0.03}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problem", nargs="?", default=DEFAULT_PROBLEM)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--runs", type=int, default=20)
    arguments = parser.parse_args()

    timings = []
    for _ in range(arguments.runs):
        problem = arguments.problem
        verdict = warpjudge.check(problem, problem, device=arguments.device, allow_pytorch=True)
        if not verdict.accepted:
            raise SystemExit(f"{verdict.status}: {verdict.findings[0]['message']}")
        timings.append(verdict.timing)
        print(describe(verdict), flush=True)

    print(f"\n{verdict.hardware['gpu'] or verdict.hardware['cpu']}, {verdict.timing['inputs']}")
    summarize(timings)


def summarize(timings: list[dict]) -> None:
    for timer, allowed in ALLOWED.items():
        own = [timing for timing in timings if timing["timer"] == timer]
        if not own:
            continue
        ratios = [timing["speedup"] for timing in own]
        intervals = [timing["speedup_interval"] for timing in own]
        print(
            f"{timer} time: {min(ratios):.3f} to {max(ratios):.3f}; "
            f"{sum(abs(ratio - 1) <= allowed for ratio in ratios)} of {len(ratios)} "
            f"within {allowed:.0%}; "
            f"{sum(low <= 1 <= high for low, high in intervals)} intervals hold 1, "
            f"±{statistics.median((high / low) ** 0.5 - 1 for low, high in intervals):.1%} wide"
        )


def describe(verdict: warpjudge.Verdict) -> str:
    timing = verdict.timing
    timer, reference = timing["timer"], timing["reference"]
    low, high = timing["speedup_interval"]
    is_disturbed = any(finding["code"] == "timing_disturbed" for finding in verdict.findings)
    return (
        f"{verdict.elapsed_s:4.1f} s   {timer} time {reference[f'{timer}_us']:.2f} µs, "
        f"{timing['speedup']:.3f} ({low:.3f} to {high:.3f})   "
        f"host time {reference['host_us']:.2f} µs{'   disturbed' if is_disturbed else ''}"
    )


if __name__ == "__main__":
    main()
