"""How noisy is a verdict? Judges a reference against itself, where every speedup should be 1."""

import argparse
import statistics
from pathlib import Path

import warpjudge

DEFAULT_PROBLEM = Path(__file__).resolve().parents[1] / "problems/rank_mean_fixed.py"
# The key in a verdict's timing, its name, and how far from 1 it should stay.
RATIOS = [("speedup", "call time", 0.05), ("device_speedup", "device time", 0.03)]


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
    for key, name, allowed in RATIOS:
        if timings[0][key] is not None:
            ratios = [timing[key] for timing in timings]
            intervals = [timing[f"{key}_interval"] for timing in timings]
            print(
                f"{name}: {min(ratios):.3f} to {max(ratios):.3f}; "
                f"{sum(abs(ratio - 1) <= allowed for ratio in ratios)} of {len(ratios)} "
                f"within {allowed:.0%}; "
                f"{sum(low <= 1 <= high for low, high in intervals)} intervals hold 1, "
                f"±{statistics.median((high / low) ** 0.5 - 1 for low, high in intervals):.1%} wide"
            )


def describe(verdict: warpjudge.Verdict) -> str:
    timing = verdict.timing
    parts = [f"{verdict.elapsed_s:4.1f} s"]
    for key, name, _ in RATIOS:
        if timing[key] is not None:
            low, high = timing[f"{key}_interval"]
            time_us = timing["reference"][name.replace(" time", "_us")]
            parts.append(f"{name} {time_us:.2f} µs, {timing[key]:.3f} ({low:.3f} to {high:.3f})")
    return "   ".join(parts)


if __name__ == "__main__":
    main()
