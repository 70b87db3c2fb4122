"""Sets a profile's counters beside those that Nsight Compute reads from the same machine code."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import warpjudge

Metrics = dict[str, float]

DURATION = "gpu__time_duration.sum"
STALL = "smsp__warps_issue_stalled_"
REGISTERS = "launch__registers_per_thread"
POSSIBLE_OCCUPANCY = "sm__maximum_warps_per_active_cycle_pct"


def metrics_of(verdict: warpjudge.Verdict) -> Metrics:
    """To the two decimals that ncu prints."""
    kernel = verdict.profile["candidate"]["work"][0]
    return {name: round(value, 2) for name, value in kernel["metrics"].items()} | {
        REGISTERS: kernel["launch"]["registers"],
        POSSIBLE_OCCUPANCY: 100 * kernel["residency"]["occupancy"],
    }


def read_with_ncu(verdicts: list[warpjudge.Verdict]) -> list[Metrics]:
    """Of each one's longest launch. Clocks are left alone, and the program empties the cache."""
    jobs = [
        [v.problem["path"], v.candidate["path"], v.builds[0]["name"], v.builds[0]["library"]]
        for v in verdicts
    ]
    names = list(metrics_of(verdicts[0]))
    command = ["ncu", "--csv", "--page=raw", "--print-units=base", "--metrics=" + ",".join(names)]
    command += ["--clock-control=none", "--cache-control=none", "--replay-mode=application"]
    command += ["--profile-from-start=off", sys.executable]
    command += [str(Path(__file__).with_name("under_ncu.py")), json.dumps(jobs)]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(f"ncu failed: {done.stdout[-1000:]}")
    output = done.stdout
    rows = list(csv.DictReader(line for line in output.splitlines() if line.startswith('"')))[1:]
    launches = ({name: float(row[name].replace(",", "")) for name in names} for row in rows)
    counts = [verdict.profile["candidate"]["work"][0]["count"] for verdict in verdicts]
    return [max((next(launches) for _ in range(n)), key=lambda m: m[DURATION]) for n in counts]


def figures(metrics: Metrics) -> tuple[Metrics, Metrics]:
    """The amounts and the percentages, in the forms that a profile gives them."""
    amounts, percents = {}, {}
    all_stalls = sum(value for name, value in metrics.items() if name.startswith(STALL))
    for name, value in metrics.items():
        if name.startswith(STALL):
            percents[name] = 100 * value / all_stalls
        elif "bank_conflicts" in name:
            wavefronts = metrics["l1tex__data_pipe_lsu_wavefronts_mem_shared.sum"]
            percents[name] = 100 * value / wavefronts if wavefronts else 0
        elif name.endswith("_lookup_hit.sum"):
            percents[name] = 100 * value / metrics[name.replace("_lookup_hit", "")]
        elif name.startswith("dram__bytes"):
            amounts[name + " a second"] = 1e9 * value / metrics[DURATION]
        else:
            (percents if "pct" in name else amounts)[name] = value
    return amounts, percents


def compare(verdicts: list[warpjudge.Verdict]) -> None:
    for verdict, read in zip(verdicts, read_with_ncu(verdicts), strict=True):
        (amounts, percents), theirs = figures(metrics_of(verdict)), figures(read)
        pairs = [
            (name, value, theirs[0][name], 0.05 * theirs[0][name])
            for name, value in amounts.items()
        ]
        pairs += [(name, value, theirs[1][name], 3) for name, value in percents.items()]
        misses = [pair for pair in pairs if abs(pair[1] - pair[2]) > pair[3]]
        kernel = Path(verdict.candidate["path"]).stem
        print(f"{kernel}: {len(pairs) - len(misses)} of {len(pairs)} agree")
        for name, ours, ncus, _ in misses:
            print(f"    {name}: {ours:.4g}, and {ncus:.4g} by ncu")
