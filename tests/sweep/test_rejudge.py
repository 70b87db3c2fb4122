import csv
import importlib.util
import json

import pytest

from warpjudge._check import Verdict
from warpjudge.compat import result_of


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def recorded(sample, compiled, correct, **metadata):
    return {"sample_id": sample, "compiled": compiled, "correctness": correct, "metadata": metadata}


def rejudge(judge, run, *options):
    done = judge.run("rejudge", run, "--problems=problems", "--out=out", "--device=cpu", *options)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout) if "--json" in options else done.stdout


@pytest.fixture
def right(judge):
    return (judge.examples / "mean_vrank.py").read_text()


def test_a_kernelbench_run(judge, right):
    put(judge.folder / "problems/level1/1_mean.py", judge.fixed.read_text())
    put(judge.folder / "problems/level1/02_zero.py", judge.problem("return x * 0").read_text())
    run = judge.folder / "their run"
    kernels = [
        "\ufeff" + right.replace("\n", "\r\n"),
        (judge.examples / "bad_reused_output.py").read_text(),
        right.replace("mean(", "sum("),
        "def broken(",
    ]
    for sample, kernel in enumerate(kernels):
        put(run / f"level_1_problem_1_sample_{sample}_kernel.py", kernel)
    for problem in (2, 3):
        put(run / f"level_1_problem_{problem}_sample_0_kernel.py", right)
    first = [
        recorded(0, True, False, runtime_error="Out of memory"),
        recorded(1, True, True),
        recorded(2, True, False),
        recorded(3, False, False),
        recorded(4, False, False),
    ]
    put(run / "eval_results.json", {"1": first, "2": [recorded(0, True, True)]})
    before = contents(run)

    summary = rejudge(judge, run, "--json")
    assert contents(run) == before
    assert summary["notes"][0] == "1 candidate left out: problems has no level 1 problem 3."
    assert [(c["change"], c["problem_id"], c["sample"], c["code"]) for c in summary["changes"]] == [
        ("now_accepted", 1, 0, None),
        ("now_rejected", 1, 1, "output_overwritten"),
        ("unfit_problem", 2, 0, "constant_reference"),
    ]
    results = json.loads((judge.folder / "out/eval_results.json").read_text())
    assert [(r["sample_id"], r["compiled"], r["correctness"]) for r in results["1"]] == [
        (0, True, True),
        (1, True, False),
        (2, True, False),
        (3, False, False),
        (4, False, False),
    ]
    for problem, result in [(1, one) for one in results["1"][:4]] + [(2, results["2"][0])]:
        name = f"level_1_problem_{problem}_sample_{result.pop('sample_id')}"
        lines = (judge.folder / "out/episodes" / name / "episode.jsonl").read_text().splitlines()
        expected = result_of(Verdict(json.loads(lines[-1])["verdict"])).model_dump()
        del result["metadata"]["warpjudge"], expected["metadata"]["warpjudge"]
        assert result.pop("metadata") == expected["metadata"]
        for key, value in result.items():
            assert value == pytest.approx(expected[key]), key

    judged = contents(judge.folder / "out")
    text = rejudge(judge, run)
    assert contents(judge.folder / "out") == judged
    assert "The record says: Out of memory" in text and "3 of 6 recorded verdicts changed" in text

    assert "No candidate has the id 77." in rejudge(judge, run, "--ids=1,77")
    options = ["--problems=problems", "--out=out", "--device=cpu"]
    done = judge.run("rejudge", run, *options, "--ids=2", "--precision=bf16")
    assert done.returncode == 2 and 'from "as recorded" to "bf16"' in done.stderr

    assert judge.run("report", "out", "--out=pages").returncode == 0
    with (judge.folder / "pages/episodes.csv").open() as file:
        rows = [(row["recorded"], row["change"]) for row in csv.DictReader(file)]
    assert rows == [
        ("incorrect", "now_accepted"),
        ("correct", "now_rejected"),
        ("incorrect", ""),
        ("not_compiled", ""),
        ("not_compiled", ""),
        ("correct", "unfit_problem"),
    ]
    assert "3 of 6 recorded verdicts" in (judge.folder / "pages/index.html").read_text()

    put(run / "level_1_problem_1_sample_3_kernel.py", right)
    done = judge.run("rejudge", run, "--problems=problems", "--out=out", "--device=cpu")
    assert done.returncode == 2 and "level_1_problem_1_sample_3 has changed" in done.stderr
    put(judge.folder / "another/level_1_problem_1_sample_9_kernel.py", right)
    done = judge.run("rejudge", "another", "--problems=problems", "--out=out", "--device=cpu")
    assert done.returncode == 2 and 'from "their run" to "another"' in done.stderr
    done = judge.run("rejudge", run, "--problems=problems", "--out", run / "again")
    assert done.returncode == 2 and not (run / "again").exists()


def put_problems(judge, *places):
    for place in places:
        put(judge.folder / f"problems/level{place}_mean.py", judge.fixed.read_text())


def planned(judge, run, *options):
    """How many items each model has."""
    plan = rejudge(judge, run, "--json", "--dry-run", *options)
    return {model["name"]: model["items"] for model in plan["models"]}


def test_a_problem_with_no_sample_fails_until_it_gets_one(judge, right):
    put_problems(judge, "1/1", "1/2", "2/1")
    put(judge.folder / "problems/level1/3_unfit.py", judge.problem("return x * 0").read_text())
    put(judge.folder / "run/m_l1/level_1_problem_1_sample_0_kernel.py", right)

    def score(*options):
        (row,) = rejudge(judge, "run", "--json", "--no-timing", *options)["scores"]
        return row["correct"], row["failed"], row["unfit"]

    assert score("--ids=1") == (1, 0, 0)
    assert score() == (1, 1, 1)
    results = json.loads((judge.folder / "out/eval_results.json").read_text())
    assert [results[problem][0]["correctness"] for problem in "12"] == [True, False]
    assert score("--levels=1,2") == (1, 2, 1)
    put(judge.folder / "run/m_l1/level_1_problem_2_sample_0_kernel.py", right)
    put(judge.folder / "run/m_l2/level_2_problem_1_sample_0_kernel.py", right)
    assert score() == (3, 0, 1)


def test_which_samples_count_as_missing(judge):
    put_problems(judge, "1/1", "1/2", "1/3", "1/4")
    run = judge.folder / "run"
    for problem, sample in [(1, 0), (1, 1), (2, 0)]:
        put(run / f"level_1_problem_{problem}_sample_{sample}_kernel.py", "")
    (run / "level_1_problem_4_sample_0_kernel.py").symlink_to("gone.py")
    assert planned(judge, run) == {"run": 5}  # problem 3 gets two, and problem 4 none
    assert "run lacks 2 samples" in rejudge(judge, run, "--dry-run")
    put(run / "generation_config.yaml", "num_samples: 2")
    assert planned(judge, run, "--ids=1-2") == {"run": 4}
    for ids in ("2-1", "1-", "-1", "1-2000000000"):
        done = judge.run("rejudge", run, "--problems=problems", "--out=out", f"--ids={ids}")
        assert done.returncode == 2 and "range such as" in done.stderr


def test_an_odd_value_in_the_results_loses_no_failure(judge):
    put_problems(judge, "1/1")
    put(judge.folder / "run/level_1_problem_1_sample_0_kernel.py", "")
    results = [recorded(0, True, True) | {"runtime": "1.0"}, recorded(1, False, False)]
    put(judge.folder / "run/eval_results.json", {"1": results})
    assert planned(judge, "run") == {"run": 2}


def test_the_precision_of_a_config_is_never_guessed(judge):
    put_problems(judge, "1/1")
    put(judge.folder / "run/level_1_problem_1_sample_0_kernel.py", "def broken(")
    config = judge.folder / "run/generation_config.yaml"
    put(config, "precision: [bf16")
    done = judge.run("rejudge", "run", "--problems=problems", "--out=out", "--dry-run")
    assert done.returncode == 2 and "generation_config.yaml" in done.stderr
    assert planned(judge, "run", "--precision=bf16") == {"run": 1}
    put(config, '\ufeffprecision: "bf16"  # as trained\n')
    rejudge(judge, "run")
    (record,) = judge.folder.glob("out/episodes/*/episode.jsonl")
    assert json.loads(record.read_text().splitlines()[0])["precision"] == "bf16"


def test_one_models_folders_for_several_levels_are_one_model(judge):
    put_problems(judge, "1/1", "2/1")
    for folder, config in [
        ("a_l1", ""),
        ("a_l2", ""),
        ("b/generated_kernels/level_1", ""),
        ("b/generated_kernels/level_2", ""),
        ("c_level1", "model_name: one"),
        ("c_level2", "model_name: one\nprecision: bf16"),
        ("c_level2/again", "precision: fp16"),
        ("d_l1", "model_name: x\nprecision: fp16"),
        ("d_l2", "model_name: x\nprecision: bf16"),
        ("monday", "model_name: org/e\nlevel: 1"),
        ("tuesday", "model_name: org/e\nlevel: 2"),
    ]:
        put(judge.folder / "runs" / folder / "problem_1_kernel.py", "")
        put(judge.folder / "runs" / folder / "generation_config.yaml", config + "\nbackend: cuda")
    joined = dict.fromkeys(["a", "b", "c", "org/e"], 2)
    assert planned(judge, "runs") == joined | {"c/again": 1, "d_l1": 1, "d_l2": 1}
    assert planned(judge, "runs/b") == {"b": 2}

    put(judge.folder / "plain/problem_1_kernel.py", "")
    done = judge.run("rejudge", "plain", "--problems=problems", "--out=out", "--dry-run")
    assert done.returncode == 2 and "--levels" in done.stderr
    assert planned(judge, "plain", "--levels=2") == {"plain": 1}


def test_what_this_machine_lacks_is_left_for_later(judge, right):
    put(judge.folder / "problems/1_mean.py", judge.fixed.read_text())
    put(judge.folder / "problems/2_mean.py", "import absent_module\n" + judge.fixed.read_text())
    for sample, forward in enumerate(["return x.cuda().mean(0)", "assert x.is_cuda"]):
        kernel = judge.candidate(forward).read_text()
        put(judge.folder / f"run/level_1_problem_1_sample_{sample}_kernel.py", kernel)
    put(judge.folder / "run/level_1_problem_2_sample_0_kernel.py", right)
    done = judge.run("rejudge", "run", "--problems=problems", "--out=out", "--device=cpu", "--json")
    summary = json.loads(done.stdout)
    assert (done.returncode, len(summary["paused"]), summary["ended"]) == (4, 3, 0)
    assert ["need a GPU" in item["message"] for item in summary["paused"]] == [True, True, False]
    assert json.loads((judge.folder / "out/eval_results.json").read_text()) == {}


def test_a_popcornbench_run_has_results_for_each_variant_model_and_level(judge, right):
    total = judge.problem("return x.sum(0)").read_text()
    for place, source in [
        ("level1/original/1_sum.py", total),
        ("level1/popcorn/1_mean.py", judge.fixed.read_text()),
        ("level2/popcorn/1_sum.py", total),
    ]:
        put(judge.folder / "problems" / place, source)
    run = judge.folder / "pop"
    for folder, level, name in [
        ("original/a", 1, "1_sum.py"),
        ("popcorn/a", 1, "1_mean.py"),
        ("popcorn/a", 2, "1_sum.py"),
        ("popcorn/b", 1, "1_of_another_set.py"),
    ]:
        put(run / folder / f"level_{level}_problem_1_kernel.py", right)
        trajectory = {"outcome": "correct", "problem_name": name, "precision": "bf16"}
        trajectory["final_result"] = {"compiled": True, "correctness": True}
        put(run / folder / f"level_{level}_problem_1_trajectory.json", trajectory)

    summary = rejudge(judge, run, "--json", "--no-timing")
    assert "was 1_of_another_set.py in the run" in summary["notes"][0]
    assert [model["name"] for model in summary["models"]] == ["a"]
    found = {
        path: json.loads((judge.folder / path).read_text())["1"][0]["correctness"]
        for path in summary["eval_results"]
    }
    assert found == {
        "out/results/original/a/level1/eval_results.json": False,
        "out/results/popcorn/a/level1/eval_results.json": True,
        "out/results/popcorn/a/level2/eval_results.json": False,
    }
    record = judge.folder / "out" / summary["changes"][0]["folder"] / "episode.jsonl"
    opening, ending = map(json.loads, record.read_text().splitlines())
    assert (opening["problem"]["source"], ending["kernel"]) == (total, right)
    assert (ending["reason"], ending["verdict"]["precision"]) == ("rejudged", "bf16")
    assert opening["settings"]["recorded"]["correctness"] is True


def test_a_missing_language_is_named_first_and_changes_no_verdict(judge, right):
    if importlib.util.find_spec("tilelang"):
        pytest.skip("TileLang is installed")
    put(judge.folder / "problems/level1/1_mean.py", judge.fixed.read_text())
    put(judge.folder / "run/level_1_problem_1_sample_0_kernel.py", "import tilelang\n" + right)
    put(judge.folder / "run/eval_results.json", {"1": [recorded(0, True, True)]})
    planned = rejudge(judge, "run", "--dry-run", "--json")
    assert any("TileLang is not installed" in note for note in planned["notes"])

    done = judge.run("rejudge", "run", "--problems=problems", "--out=out", "--device=cpu", "--json")
    assert (done.returncode, json.loads(done.stdout)["changes"]) == (4, [])


def test_a_linked_sample_brings_no_other_file_into_the_results(judge, right):
    put_problems(judge, "1/1")
    (judge.folder / "run").mkdir()
    for sample, text in enumerate([right, "TOKEN = 'made-up-secret'"]):
        link = judge.folder / f"run/level_1_problem_1_sample_{sample}_kernel.py"
        link.symlink_to(judge.file(f"blob{sample}", text))
    assert "50.0%" in rejudge(judge, "run", "--no-timing")
    assert not any(b"made-up" in (text or b"") for text in contents(judge.folder / "out").values())
