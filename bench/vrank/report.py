"""Rows of figures as text, a summary and a plot."""

from pathlib import Path
from statistics import geometric_mean

from cases import format_shape
from measure import FLOOR_COUNTS_OUTPUT_BYTES

HEADER = (
    f"{'operation':<14}{'dtype':<6}{'shape':<15}"
    f"{'vrank µs':>10}{'eager':>10}{'compiled':>10}{'floor':>10}{'x eager':>9}{'/ floor':>9}"
)


def format_row(row: dict) -> str:
    times = [row[f"{side}_us"] for side in ("vrank", "eager", "compiled", "floor")]
    return (
        f"{row['op']:<14}{row['dtype']:<6}{format_shape(row['shape'], row['dim']):<15}"
        + "".join(f"{'-' if us is None else format(us, '.2f'):>10}" for us in times)
        + f"{row['eager_us'] / row['vrank_us']:>9.2f}{row['vrank_us'] / row['floor_us']:>9.2f}"
    )


def summarise(rows: list[dict]) -> dict:
    """Speedups are geometric means. "Better" is the faster of eager and compiled."""

    def better_us(row: dict) -> float:
        return min(row["eager_us"], row["compiled_us"] or row["eager_us"])

    summary = {
        "speedup_over_eager": geometric_mean(r["eager_us"] / r["vrank_us"] for r in rows),
        "floor_over_eager": geometric_mean(r["eager_us"] / r["floor_us"] for r in rows),
        "speedup_over_better": geometric_mean(better_us(r) / r["vrank_us"] for r in rows),
        "floor_over_better": geometric_mean(better_us(r) / r["floor_us"] for r in rows),
        "least_speedup_over_better": min(better_us(r) / r["vrank_us"] for r in rows),
    }
    for dtype in dict.fromkeys(row["dtype"] for row in rows):
        summary[f"speedup_over_eager_{dtype}"] = geometric_mean(
            r["eager_us"] / r["vrank_us"] for r in rows if r["dtype"] == dtype
        )
    if large := [r for r in rows if r["input_bytes"] >= FLOOR_COUNTS_OUTPUT_BYTES]:
        summary["most_time_over_floor_from_256_mib"] = max(
            r["vrank_us"] / r["floor_us"] for r in large
        )
    return summary


def plot(rows: list[dict], hardware: str, path: Path) -> None:
    from matplotlib.figure import Figure  # Needed for nothing else.

    dtypes = list(dict.fromkeys(row["dtype"] for row in rows))
    figure = Figure(figsize=(5 * len(dtypes), 4.6), layout="constrained")
    panels = figure.subplots(1, len(dtypes), sharey=True, squeeze=False)[0]
    sides = [
        ("vrank_us", "vrank", "#1b7837"),
        ("compiled_us", "torch.compile", "#9970ab"),
        ("eager_us", "eager PyTorch", "#b3b3b3"),
    ]
    for panel, dtype in zip(panels, dtypes, strict=True):
        shown = [row for row in rows if row["dtype"] == dtype]
        for slot, (key, label, colour) in enumerate(sides):
            if all(row[key] for row in shown):
                places = [i + 0.27 * (slot - 1) for i in range(len(shown))]
                shares = [100 * row["floor_us"] / row[key] for row in shown]
                panel.barh(places, shares, height=0.26, label=label, color=colour)
        panel.axvline(100, color="black", linewidth=0.8, linestyle="--")
        panel.set_yticks(range(len(shown)), [format_shape(r["shape"], r["dim"]) for r in shown])
        panel.set(title=dtype, xlabel="speed, as % of the floor's")
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].invert_yaxis()
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.suptitle(f"{rows[0]['op'].capitalize()} over ranks on {hardware}")
    figure.savefig(path, dpi=110)
