"""`--baseline` and `--min-speedup`."""

import pytest

SLEEPING = "time.sleep({})\nreturn x.relu() + 1"


@pytest.fixture
def race(judge, hear):
    """The reference takes 4 ms, and the candidate 2."""
    problem = judge.problem(SLEEPING.format(0.004))
    quick = judge.candidate("return x.relu() + 1").rename(judge.folder / "today.py")
    candidate = judge.candidate(SLEEPING.format(0.002))
    return quick, lambda **options: hear(problem, candidate, no_timing=False, **options)


def test_the_verdict_and_the_gate_go_by_the_best_opponent(race):
    today, check = race
    verdict = check(baseline=["tf32", today], min_speedup=1)
    timing = verdict["timing"]
    assert timing["baselines"]["today"]["speedup"] < 1 < timing["baselines"]["tf32"]["speedup"]
    assert timing["best_baseline"] == "today"
    assert timing["best_speedup"] == timing["baselines"]["today"]["speedup"]
    verdict.assert_is("too_slow", "too_slow")
    assert "Against today" in verdict.error["message"]


def test_a_wrong_baseline_is_named(race):
    today, check = race
    today.write_text(today.read_text().replace("+ 1", "+ 2"))
    check(baseline=today).assert_is("accepted", "baseline_wrong")


def test_a_broken_baseline_is_not_the_candidates_fault(race, judge):
    today, check = race
    today.write_text(today.read_text().replace("x.relu()", "x.rule()"))
    verdict = check(baseline=today)
    verdict.assert_is("bad_problem", "baseline_failed")
    assert (verdict.error["file"], verdict.error["line"]) == (
        str(today),
        judge.line_of(today, "rule"),
    )


@pytest.mark.parametrize(
    ("baseline", "words"),
    [
        ("compiled", "not 'compiled'"),
        ("tf32,tf32", "Two opponents"),
        ("no.py", "Cannot read no.py"),
    ],
)
def test_a_bad_list_is_refused(race, baseline, words):
    verdict = race[1](baseline=baseline)
    assert verdict["status"] == "bad_input"
    assert words in verdict.error["message"]


def test_torch_compile_compiles_once_for_a_problem(hear, judge, device):
    problem = judge.problem("return (x.relu() + 1).sum(-1)")
    for is_cached in (False, True):
        verdict = hear(problem, problem, no_timing=False, baseline="compile", device=device)
        assert verdict.accepted, verdict["findings"]
        assert verdict["timing"]["baselines"]["compile"]["cached"] == is_cached


def test_a_baseline_that_is_killed_is_the_machines_fault(race):
    today, check = race
    today.write_text(today.read_text().replace("x.relu()", "os.kill(os.getpid(), 9)"))
    assert check(baseline=today)["status"] == "judge_error"


def test_a_variable_that_a_baseline_does_not_get_is_named(race):
    today, check = race
    today.write_text(today.read_text() + "os.environ.get('PYTEST_VERSION')\n")
    check(baseline=today).assert_is("accepted", "variable_withheld")
