import copy
import csv
import json
import os
import random
import re

import pytest
from report import made_up


@pytest.fixture
def run(tmp_path):
    """Two models on two problems, and one episode of each kind that is not scored."""
    folder = tmp_path / "a run é"
    wrong = made_up.rejected("wrong", "wrong_values", "=HYPERLINK(0), said the kernel")
    unfit = made_up.rejected("bad_problem", "reference_failed", "It raised.")
    pause = {"type": "pause", "at": "", "cause": "model_error", "message": "", "needs_user": False}
    for model, problem, last_lines in [
        ("alpha", 1, [made_up.ending("a", made_up.accepted(4.0))]),
        ("alpha", 2, [made_up.ending("a", wrong)]),
        ("alpha", 3, [made_up.ending(None, unfit, "bad_problem")]),
        ("alpha", 4, [pause]),
        ("alpha", 5, []),
        ("beta", 1, [made_up.ending("b", made_up.accepted(0.5))]),
        ("beta", 2, [made_up.ending(None, None, "out_of_turns")]),
    ]:
        made_up.write(
            folder / model / str(problem), made_up.opening(model, 1, problem), *last_lines
        )
    return folder


def scores_of(judge, *arguments):
    done = judge.run("report", "--json", *arguments)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    return json.loads(done.stdout)


def words_of(page):
    body = page.read_text().partition("<body>")[2]
    return " ".join(re.sub(r"<[^>]*>", " ", body).split())


def page_of(judge, record):
    scores_of(judge, record, "--out", "lone")
    return words_of(judge.folder / "lone/index.html")


def test_scores_are_printed_and_exported(judge, run):
    (run / "sweep.json").write_text('\ufeff{"format": 1, "name": "night", "items": 9}')
    scores = scores_of(judge, run, "--out", "out")
    assert scores == json.loads((judge.folder / "out/scores.json").read_text())
    assert (scores["schema"], scores["name"], scores["planned"]) == (1, "night", 9)
    alpha, beta = scores["models"]
    counts = {"correct": 1, "failed": 1, "unfit": 1, "errors": 1, "unfinished": 1, "problems": 2}
    assert alpha.items() >= (counts | {"fast_2": 0.5, "geometric_mean_speedup": 4}).items()
    assert (beta["pass@1"], beta["fast_0.5"]) == (0.5, 0)

    with (judge.folder / "out/scores.csv").open() as file:
        assert [row["fast_1"] for row in csv.DictReader(file)] == ["0.5", "0.0"] * 2
    with (judge.folder / "out/episodes.csv").open() as file:
        episodes = list(csv.DictReader(file))
    assert episodes[1]["message"] == "'=HYPERLINK(0), said the kernel"
    assert (episodes[-1]["outcome"], episodes[-1]["cause"]) == ("no_kernel", "out_of_turns")
    assert "5 of 9 done" in words_of(judge.folder / "out/index.html")
    assert judge.run("report", run).stdout.startswith("5 of 9 episodes done\nmodel ")


def test_a_corrupt_record_is_named_and_skipped(judge, run):
    (run / "alpha/1/episode.jsonl").write_bytes(b"\xff\x00{\n")
    made_up.write(
        run / "typed", made_up.opening(), made_up.ending("", made_up.accepted() | {"timing": 3})
    )
    (run / "cut_trajectory.json").write_text('{"outcome": ')
    made_up.write(run / "zeros").write_bytes(bytes(100))
    os.mkfifo(run / "episode.jsonl")
    (run / "loop").symlink_to(run)
    with (run / "beta/1/episode.jsonl").open("a") as still_written:
        still_written.write('{"type": "re')
    done = judge.run("report", run, "--out", "out")
    assert done.returncode == 0
    assert len(done.stderr.splitlines()) == 5
    for where in (done.stderr, words_of(judge.folder / "out/index.html")):
        assert "alpha/1/episode.jsonl:1 cannot be read" in where
        assert "typed/episode.jsonl:2 cannot be read: `timing` is not an object." in where
        assert "cut_trajectory.json cannot be read" in where
    assert len(list((judge.folder / "out/pages").iterdir())) == 6


def test_what_is_no_file_is_skipped_at_the_end_of_a_long_run_too(judge):
    run = judge.folder / "long"
    for n in range(40):
        made_up.write(run / str(n), made_up.opening(), made_up.ending("", made_up.accepted()))
    os.mkfifo(run / "pipe_trajectory.json")
    (run / "unlinked_trajectory.json").symlink_to("absent")
    done = judge.run("report", run, "--out", "out")
    assert done.returncode == 0
    assert done.stderr.count("_trajectory.json cannot be read: it is not a file") == 2
    assert len(list((judge.folder / "out/pages").iterdir())) == 40


def test_two_sweeps_of_one_model_are_not_pooled(judge, run):
    (run / "sweep.json").write_text('{"format": 1, "items": 2}')
    assert scores_of(judge, run)["planned"] == 5  # those that are done
    other = judge.folder / "both/bf16"
    made_up.write(other / "1", made_up.opening("alpha"), made_up.ending("", made_up.accepted()))
    (other / "sweep.json").write_text("{}")
    (judge.folder / "both/fp32").symlink_to(run)
    models = {row["model"] for row in scores_of(judge, "both")["models"]}
    assert models == {"bf16/alpha", "fp32/alpha", "beta"}


def test_sweeps_of_one_model_on_different_levels_are_one_model(judge):
    for level in (1, 2):
        folder = judge.folder / f"both/{level}"
        made_up.write(folder / "1", made_up.opening("alpha", level), made_up.ending("", None))
        (folder / "sweep.json").write_text("{}")
    assert [(m["model"], m["problems"]) for m in scores_of(judge, "both")["models"]] == [
        ("alpha", 2)
    ]


def test_models_are_ranked_only_against_those_that_ran_the_same_problems(judge, run):
    for model, problems in [("lucky", [1]), ("other", [1, 7])]:
        for problem in problems:
            ending = made_up.ending("k", made_up.accepted(9.0))
            made_up.write(run / model / str(problem), made_up.opening(model, 1, problem), ending)
    ending = made_up.ending(None, made_up.rejected("bad_problem", "x", ""), "bad_problem")
    made_up.write(run / "beta/3", made_up.opening("beta", 1, 3), ending)
    models = scores_of(judge, run, "--out", "out")["models"]
    assert [row["model"] for row in models] == ["alpha", "beta", "other", "lucky"]
    assert [row["group"] for row in models] == [1, 1, 2, 3]
    for shown in (judge.run("report", run).stdout, words_of(judge.folder / "out/index.html")):
        assert re.search(r"group 3, on 1 problem:?\slucky", shown)
        assert "ran different problems" in shown


def test_a_run_with_both_timers_has_a_row_and_a_chart_for_each(judge):
    by_device = made_up.accepted(4) | {"schema": 2}
    timing = by_device["timing"]
    timing |= {"timer": "device", "call_speedup": 1.5, "device_speedup": 4}
    timing["candidate"]["host_us"] = timing["reference"]["host_us"] = 12
    for name, verdict in (("old", made_up.accepted(0.5)), ("new", by_device)):
        made_up.write(judge.folder / "run" / name, made_up.opening(), made_up.ending("k", verdict))
    rows = scores_of(judge, "run", "--out", "out")["models"]
    keys = ("timer", "geometric_mean_speedup", "fast_0", "timed_otherwise", "group")
    assert [[row[key] for key in keys] for row in rows] == [
        ["device", 4, 1, 1, 1],
        ["call", 0.5, 1, 1, 2],
    ]
    with (judge.folder / "out/episodes.csv").open() as file:
        times = [(row["timer"], float(row["time_us"])) for row in csv.DictReader(file)]
    assert times == [("device", 50), ("call", 500)]
    words = " ".join(words_of(page) for page in (judge.folder / "out").rglob("*.html"))
    for shown in ("ranked apart", "in device time", "in call time", "host time 12.0 µs"):
        assert shown in words


def test_no_detectable_change_is_not_faster(judge):
    verdict = made_up.accepted(1.001)
    verdict["timing"]["change"] = "none"
    made_up.write(judge.folder / "run", made_up.opening(), made_up.ending("k", verdict))
    (row,) = scores_of(judge, "run")["models"]
    assert (row["fast_0.8"], row["fast_1"]) == (1, 0)
    assert row["geometric_mean_speedup"] == pytest.approx(1.001)


def test_refusals_are_counted_and_explained(judge):
    reason = "Refused (cyber): It could be misused."
    reply = made_up.turn("", "", made_up.accepted(), text=reason)[0] | {
        "end": "refused",
        "calls": [],
    }
    for problem in (1, 2):
        lines = (
            made_up.opening(problem_id=problem),
            reply,
            made_up.ending(None, None, "model_refused"),
        )
        record = made_up.write(judge.folder / f"run/{problem}", *lines)
    (row,) = scores_of(judge, "run", "--out", "out")["models"]
    assert (row["refused"], row["failed"], row["fast_0"]) == (2, 2, 0)
    heading, cells = map(str.split, judge.run("report", "run").stdout.splitlines()[:2])
    assert (heading[-1], cells[-1]) == ("refused", "2")
    assert "refused 2" in words_of(judge.folder / "out/index.html")
    with (judge.folder / "out/episodes.csv").open() as file:
        assert {(e["refused"], e["message"]) for e in csv.DictReader(file)} == {("true", reason)}
    assert f"It left no kernel. {reason}" in page_of(judge, record)


def test_no_control_character_reaches_an_export_or_the_terminal(judge):
    text = "a\x1b\x9b\x9d\u202eb"
    ending = made_up.ending("k", made_up.rejected("wrong", text, text))
    for name in (text, "plain"):
        made_up.write(judge.folder / "run" / name, made_up.opening(text, path=text), ending)
    shown = judge.run("report", "run", "--out", text).stdout
    shown += judge.run("report", "run", "--by-problem").stdout
    shown += "".join(file.read_text() for file in (judge.folder / text).rglob("*.csv"))
    assert "Wrote" in shown and not set(shown) & set(text[1:-1])


def places_in(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(min(len(value), 4)):
            if key != "metrics":
                yield (key,)
                yield from ((key, *rest) for rest in places_in(value[key]))


def test_no_value_in_any_field_breaks_the_report(judge, tmp_path):
    rng = random.Random(0)
    verdict = made_up.profiled(2.0)
    episode = [made_up.opening(), *made_up.turn("profile_kernel", "k", verdict)]
    episode.append(made_up.ending("k", made_up.accepted(2.0)))
    values = [None, "<x-evil>", "", -1, 0, 1e300, 1e-300, True, [], [[]], {"<x-evil>": 1}]
    cases = [(good, place) for good in (episode, made_up.trajectory()) for place in places_in(good)]
    for n, (good, (*parents, last)) in enumerate(cases):
        parent = damaged = copy.deepcopy(good)
        for key in parents:
            parent = parent[key]
        parent[last] = rng.choice(values)
        if good is episode:
            made_up.write(tmp_path / f"run/{n}", *damaged)
        else:
            (tmp_path / f"run/{n}_trajectory.json").write_text(json.dumps(damaged))
    scores = scores_of(judge, "run", "--out", "out")
    assert scores["episodes"] + len(scores["skipped"]) == len(cases)
    assert min(scores["episodes"], len(scores["skipped"])) > 50
    for page in (tmp_path / "out").rglob("*.html"):
        assert not re.search(r"<x-evil|\b(nan|inf)\b", page.read_text()), page


def test_a_rebuild_touches_only_its_own_files(judge, run):
    scores_of(judge, run, "--out", run)
    stale, changed = (next(run.glob(f"pages/{name}-*")) for name in ("alpha_1", "alpha_5"))
    kept = {path: path.stat().st_ino for path in run.glob("pages/beta*")}
    saved = run / "pages/saved.html"
    saved.write_bytes(stale.read_bytes())
    foreign = run / "pages/mine-0123456789ab.html"
    foreign.write_text("mine")
    (run / "alpha/1/episode.jsonl").unlink()
    made_up.write(run / "alpha/5", made_up.opening(), made_up.ending("a", made_up.accepted(7.0)))
    before = changed.read_text()
    with changed.open() as reader:
        assert scores_of(judge, run, "--out", run)["episodes"] == 6
        assert reader.read() == before
    assert "7.00x" in words_of(changed)
    assert (stale.exists(), saved.exists(), foreign.read_text()) == (False, True, "mine")
    assert kept == {path: path.stat().st_ino for path in run.glob("pages/beta*")}


@pytest.mark.parametrize(
    "name", ["index.html", "problems.html", "scores.csv", "scores.json", "problems.csv"]
)
def test_another_file_in_the_way_stops_it_before_it_writes(judge, run, name):
    mine = judge.file(name, "mine")
    done = judge.run("report", run, "--out", ".")
    assert (done.returncode, mine.read_text()) == (2, "mine")
    assert f"{name} is not from a report" in done.stderr
    assert not (judge.folder / "pages").exists()


def test_bad_input_says_what_is_wrong(judge, run):
    (judge.folder / "empty").mkdir()
    for arguments, complaint in [
        (["absent"], "absent cannot be read: No such file"),
        (["empty", "--out", "out"], "empty holds no record"),
        ([judge.file("other.json", "{}")], "neither a verdict nor a PopcornBench trajectory"),
        ([judge.file("v.json", '{"schema": 3, "status": "x"}')], "needs a later warpjudge"),
        ([run, "--out", "other.json"], "cannot be written"),
    ]:
        done = judge.run("report", *arguments)
        assert (done.returncode, done.stdout) == (2, "")
        assert complaint in done.stderr
    assert not (judge.folder / "out").exists()


def test_a_sweep_that_has_only_begun(judge):
    judge.file("sweep.json", '{"format": 1, "name": "night", "items": 9}')
    words = page_of(judge, ".")
    assert "0 of 9 done" in words
    assert "Leaderboard" not in words


def test_the_profile_is_of_the_final_kernel_or_says_whose_it_is(judge, tmp_path):
    lines = [made_up.opening()]
    for source, stall in [("a", "first_stall"), ("a", "second_stall"), ("b", "third_stall")]:
        lines += made_up.turn("profile_kernel", source, made_up.profiled(2.0, stall))

    def words_with_final(source):
        ending = made_up.ending(source, made_up.accepted(2.0))
        return page_of(judge, made_up.write(tmp_path / "episode", *lines, ending))

    same = words_with_final("a")
    assert "Of the final kernel, from turn 2" in same
    assert re.findall(r"\w+_stall\b", same) == ["second_stall"]
    other = words_with_final("c")
    assert "Of kernel v2, from turn 3 . The final kernel is another" in other
    assert re.findall(r"\w+_stall\b", other) == ["third_stall"]


def test_a_rejudged_kernel_is_shown_beside_the_recorded_verdict(judge, tmp_path):
    recorded = {"compiled": True, "correctness": True, "runtime": 0.0103, "ref_runtime": -1}
    opening = made_up.opening() | {"settings": {"recorded": recorded}}
    verdict = made_up.rejected(*made_up.FAILURES[3])
    words = page_of(
        judge, made_up.write(tmp_path, opening, made_up.ending("k", verdict, "rejudged"))
    )
    assert "What the other run recorded now_rejected" in words
    assert "verdict correct candidate 10.3 µs Final kernel" in words
    assert "error output_overwritten" in words
    assert not re.search("Turns|Timing|Profile|speedup", words)


def test_a_trajectory_is_converted_and_labelled(judge):
    words = page_of(judge, judge.file("t.json", json.dumps(made_up.trajectory())))
    assert "all figures are PopcornBench's" in words
    assert "time 10.3 µs reference 20.6 µs" in words
    assert "long_scoreboard 25.3 " in words
    assert "One thread a column." in words
    assert "Reference 17 lines" in words
    assert not re.search("speed of light|energy|translation", words)


def test_trajectories_count_by_their_own_outcomes(judge, tmp_path):
    folder = tmp_path / "popcorn2/alpha"
    folder.mkdir(parents=True)
    judge.file("sweep_config.json", "{}")
    cases = [
        {"outcome": name}
        for name in ("correct", "compile_fail", "timeout", "error", "skipped", "in_progress")
    ]
    cases.append({"outcome": "error", "turns": [{"feedback_to_model": "LLM call failed: 500"}]})
    for n, changes in enumerate(cases):
        (folder / f"{n}_trajectory.json").write_text(json.dumps(made_up.trajectory(**changes)))
    (level,) = scores_of(judge, ".")["levels"]
    counts = {"correct": 1, "failed": 3, "unfit": 0, "unfinished": 1, "errors": 2}
    assert level.items() >= (counts | {"judge": "PopcornBench", "variant": "popcorn2"}).items()


def test_a_real_verdict(judge, shared_judge):
    verdict = shared_judge.profile(judge.small, judge.examples / "mean_vrank.py", device="cpu")
    words = page_of(judge, judge.file("verdict.json", json.dumps(verdict)))
    assert "mean_vrank.py on rank_mean_small.py accepted" in words
    assert f"trials passed {verdict['correctness']['trials']} of" in words
    for expected in ("Distributions", "Peak memory", "Roofline", "reference: aten::mean"):
        assert expected in words
    assert not re.search("Occupancy|Top stalls|Turns|Final kernel", words)
