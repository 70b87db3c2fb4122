"""What a release wrote opens, whole, in every later one. `stored/` has each release's own files."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

RELEASES = sorted((Path(__file__).parent / "stored").iterdir())
QUICK = ["--device=cpu", "--timing-budget=0.02", "--json"]


@pytest.fixture(autouse=True, params=RELEASES, ids=lambda release: release.name)
def stored(request, judge):
    shutil.copytree(request.param, judge.folder, dirs_exist_ok=True)


def records_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("episode.jsonl")}


def succeed(judge, *arguments):
    done = judge.run(*arguments)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    return done.stdout


def holds(new, old):
    """A format may gain fields, and loses or changes none."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("verdicts/accepted.json", "Distributions"),
        ("verdicts/wrong.json", "wrong_values"),
        ("verdicts/profiled.json", "Roofline"),
        ("episode", "profile_kernel"),
        ("sweep", "submit_kernel"),
        ("rejudged", "Recorded as correct, and rejected"),
    ],
)
def test_it_is_reported(judge, name, shown):
    succeed(judge, "report", name, "--out=pages")
    assert any(shown in page.read_text() for page in (judge.folder / "pages").rglob("*.html"))


def test_an_episode_gives_its_verdict_again_without_a_model(judge):
    ending = json.loads((judge.folder / "episode/episode.jsonl").read_text().splitlines()[-1])
    model = ["--model=scripted", "--base-url=http://127.0.0.1:1/v1"]
    said = succeed(judge, "optimize", "problems/level1/1_mean.py", "--out=episode", *model, *QUICK)
    assert holds(json.loads(said), ending["verdict"] | {"schema": 2})


def test_a_sweep_has_nothing_left_to_do(judge):
    before = records_in(judge.folder / "sweep")
    assert json.loads(succeed(judge, "sweep", "sweep.toml", *QUICK))["outcomes"] == {"accepted": 1}
    assert records_in(judge.folder / "sweep") == before


def test_a_rejudged_run_gives_the_same_results(judge):
    results, scores = judge.folder / "rejudged/eval_results.json", judge.folder / "scores.json"
    before = records_in(judge.folder / "rejudged"), json.loads(results.read_text())
    succeed(judge, "rejudge", "upstream", "--problems=problems", "--out=rejudged", *QUICK)
    assert records_in(judge.folder / "rejudged") == before[0]
    assert holds(json.loads(results.read_text()), before[1])
    succeed(judge, "report", "rejudged", "--out=pages")
    new = json.loads((judge.folder / "pages/scores.json").read_text())
    assert holds(new, json.loads(scores.read_text()))
    assert {row["timer"] for row in new["models"]} == {"call"}


@pytest.mark.parametrize(("candidate", "exit_code"), [([], 1), (["right.py"], 0)])
def test_a_saved_failure_replays(judge, candidate, exit_code):
    command = [sys.executable, "failure/replay.py", *candidate]
    done = subprocess.run(command, cwd=judge.folder, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (exit_code, "")
    assert "The verdict was wrong" in done.stdout
