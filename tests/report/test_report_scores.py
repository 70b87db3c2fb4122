"""Intervals, comparisons, costs and figures, as the command prints and exports them."""

import csv
import json
import re
import shutil
from xml.etree import ElementTree

import pytest
from report import made_up
from report.test_report_command import scores_of

SPEEDUPS = {  # of two samples on each problem; None is a wrong kernel
    "alpha": {1: [4.0, 0.5], 2: [None, 2.0], 3: [None, None]},
    "beta": {1: [None, 0.5], 2: [None, None], 4: [9.0, 9.0]},
}


@pytest.fixture
def run(tmp_path):
    folder = tmp_path / "run"
    for model, problems in SPEEDUPS.items():
        for problem, speedups in problems.items():
            for sample, speedup in enumerate(speedups):
                wrong = made_up.rejected(*made_up.FAILURES[1])
                verdict = made_up.accepted(speedup) if speedup else wrong
                reply, result = made_up.turn("submit_kernel", "k", verdict)
                reply["tokens"]["cached_input"] = 1000
                lines = (made_up.opening(model, 1, problem, sample), reply, result)
                record = folder / model / f"{problem}_{sample}"
                made_up.write(record, *lines, made_up.ending("k", verdict))
    set_prices(folder, alpha={"input": 2, "cached_input": 1, "output": 10})
    return folder


def set_prices(folder, **prices):
    (folder / "sweep.json").write_text(json.dumps({"format": 1, "items": 12, "prices": prices}))


def rows_of(file):
    with file.open() as opened:
        return list(csv.DictReader(opened))


def as_csv(rows):
    return [{key: "" if one is None else str(one) for key, one in row.items()} for row in rows]


def test_the_exports_agree_with_a_count_by_hand_and_with_each_other(judge, run):
    scores, out = scores_of(judge, run, "--out", "out"), judge.folder / "out"
    alpha, beta = scores["models"]
    assert alpha["speedup@1"] == pytest.approx((4 * 2) ** (1 / 6))
    assert alpha["speedup@2"] == pytest.approx((4 * 2) ** (1 / 3))
    for name in ("fast_0", "fast_1", "pass@2", "speedup@2"):
        assert alpha[f"{name}_low"] < alpha[name] < alpha[f"{name}_high"]
    assert alpha["geometric_mean_speedup_low"] is None  # two problems are too few
    kinds = [alpha[f"{kind}_tokens"] for kind in ("input", "cached_input", "output", "reasoning")]
    assert kinds == [24000, 6000, 5400, 1800]
    assert (alpha["cost_usd"], beta["cost_usd"]) == (pytest.approx(6 * 0.016), None)
    assert float(rows_of(out / "episodes.csv")[0]["cost_usd"]) == pytest.approx(0.016)

    (pair,) = scores["comparisons"]
    shared = {"model": "alpha", "versus": "beta", "problems": 2, "ahead": 2, "behind": 0}
    assert pair.items() >= (shared | {"fast_0_difference": 0.5, "fast_1_difference": 0.5}).items()
    assert pair["speedup@1_ratio"] == pytest.approx(8 ** (1 / 4))
    first = {"problem_id": 1, "model": "alpha", "correct": 2, "faster": 1, "best_speedup": 4}
    assert scores["by_problem"][0].items() >= first.items()
    assert scores["by_problem"][2]["record"] == "alpha/2_1/episode.jsonl"

    assert rows_of(out / "scores.csv")[:2] == as_csv(scores["models"])
    assert rows_of(out / "comparisons.csv") == as_csv(scores["comparisons"])
    assert rows_of(out / "problems.csv") == as_csv(scores["by_problem"])
    assert scores_of(judge, run) == scores


def test_the_text_has_every_table(judge, run):
    text = judge.run("report", run, "--by-problem", "--versus", "alpha").stdout
    for line in (
        r"alpha +[\d.]+ to [\d.]+% ",
        r"beta vs alpha +\S*-50.0 \(-[\d.]+ to \S+\)",
        r"alpha +24,000 +6,000 +5,400 +1,800 +\$0.096 +\$0.016 +\$0.032$",
        r"1_mean.py +4.00x 2/2 +0.50x 1/2$",
        r"3_mean.py +0/2 +-$",
    ):
        assert re.search("^" + line, text, re.MULTILINE), text
    done = judge.run("report", run, "--versus", "gamma")
    assert done.returncode == 2
    assert "--versus takes one of: alpha, beta" in done.stderr


def test_each_linked_sweep_has_its_own_prices_and_bad_ones_are_named(judge, run):
    for name, price in (("cheap", 1), ("dear", 10), ("odd", "free")):
        shutil.copytree(run / "alpha", judge.folder / "all" / name)
        set_prices(judge.folder / "all" / name, alpha={"input": 0, "output": price})
    scores = scores_of(judge, "all")
    assert {row["model"]: row["cost_usd"] for row in scores["models"]} == {
        "cheap/alpha": pytest.approx(0.0054),
        "dear/alpha": pytest.approx(0.054),
        "odd/alpha": None,
    }
    (complaint,) = scores["skipped"]
    assert "odd/sweep.json cannot be read: the prices of alpha need a number" in complaint


def test_figures_come_with_their_data_and_go_when_they_are_outdated(judge, run):
    set_prices(run, alpha={"input": 2, "output": 10}, beta={"input": 0, "output": 0})
    alpha, _ = scores_of(judge, run, "--out", "out")["models"]
    figures = judge.folder / "out/figures"
    for name in ("fast_p", "shares", "cost", "pass_at_k", "speedup_at_k"):
        texts = list(ElementTree.parse(figures / f"{name}.svg").getroot().itertext())
        assert any(text.startswith("beta") for text in texts)
        for row in rows_of(figures / f"{name}.csv"):
            if row["model"] == "alpha" and name != "fast_p":
                expected = [alpha[row["score"] + end] for end in ("", "_low", "_high")]
                assert [float(row[key]) for key in ("value", "low", "high")] == expected
    steps = {float(r["p"]): float(r["value"]) for r in rows_of(figures / "fast_p.csv")[:5]}
    assert [steps[p] for p in (0.5, 2, 4)] == pytest.approx([2 / 6, 1 / 6, 0])

    shutil.copy(figures / "cost.svg", figures / "cost-for-the-paper.svg")
    set_prices(run)
    scores_of(judge, run, "--out", "out")
    assert [file.name for file in figures.glob("cost*")] == ["cost-for-the-paper.svg"]


def test_scores_go_against_the_chosen_opponent(judge):
    verdict = made_up.with_workloads([0.6, 2.4])
    made_up.write(judge.folder / "run", made_up.opening(), made_up.ending("k", verdict))
    for against, speedup, fast_1 in (("best", 0.8, 0), ("compile", 0.8, 0), ("reference", 1.2, 1)):
        (row,) = scores_of(judge, "run", "--against", against)["models"]
        assert (row["geometric_mean_speedup"], row["fast_1"]) == (pytest.approx(speedup), fast_1)
        assert row["speedup@1"] == pytest.approx(max(speedup, 1))
