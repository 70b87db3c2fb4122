"""Code that was written for KernelBench's evaluator gets the results that it expects."""

import json

import pytest

from warpjudge import Verdict, compat

STAGES = ["start", "audit", "build", "check", "time", "inspect"]
ERRORS = {"max_abs_error": 0.5, "mean_abs_error": 0.25, "max_rel_error": 1, "mean_rel_error": 1}


def verdict(status="accepted", code=None, last_stage="inspect"):
    def side(*blocks_us):
        return {"call_blocks_us": blocks_us, "calls": 32}

    timing = {"speedup": 20, "candidate": side(1000, 3000), "reference": side(40_000, 40_000)}
    memory = {"candidate": {"peak_bytes": 2**20}, "reference": {"peak_bytes": 2**21}}
    return Verdict(
        status=status,
        findings=[{"code": code, "message": "Why."}] if code else [],
        stages=[{"name": name} for name in STAGES[: STAGES.index(last_stage) + 1]],
        hardware={"gpu": "H100", "cpu": "Xeon", "device": "cuda:0"},
        correctness={"trials": 5, "trials_passed": 3 if code else 5, **ERRORS},
        timing=None if code else timing,
        memory=None if code else memory,
    )


def test_runtimes_are_those_of_the_speedups_timer():
    timed = verdict()
    timed.timing["timer"] = "device"
    timed.timing["candidate"]["device_blocks_us"] = [500]
    timed.timing["reference"]["device_blocks_us"] = [10_000]
    result = compat.result_of(timed)
    assert (result.runtime, result.ref_runtime) == (0.5, 10)
    assert result.metadata["warpjudge"]["timing"]["timer"] == "device"


def test_an_accepted_verdict_has_times_in_milliseconds():
    result = compat.result_of(verdict())
    assert (result.compiled, result.correctness) == (True, True)
    assert (result.runtime, result.ref_runtime) == (2, 40)
    place = {"hardware": "H100", "device": "cuda:0"}
    assert (
        result.runtime_stats == {"mean": 2, "std": 1, "min": 1, "max": 3, "num_trials": 32} | place
    )
    assert result.metadata["correctness_trials"] == "(5 / 5)"
    assert result.memory_stats["memory_ratio"] == 0.5
    assert result.model_dump() == result.dict() == dict(result)
    assert json.loads(result.model_dump_json())["runtime"] == 2


@pytest.mark.parametrize(
    ("status", "code", "stage", "compiled", "key"),
    [
        ("wrong", "wrong_values", "check", True, "correctness_issue"),
        ("unsound", "no_own_kernel", "inspect", True, "correctness_issue"),
        ("build_failed", "compile_error", "build", False, "compilation_error"),
        ("build_failed", "compile_error", "check", False, "compilation_error"),
        ("crashed", "exception", "build", False, "compilation_error"),
        ("crashed", "device_fault", "check", True, "runtime_error"),
        ("timed_out", "timeout", "check", True, "runtime_error"),
        ("bad_problem", "reference_failed", "audit", False, "problem_error"),
    ],
)
def test_rejections(status, code, stage, compiled, key):
    result = compat.result_of(verdict(status, code, stage))
    assert (result.compiled, result.correctness, result.runtime) == (compiled, False, -1)
    assert (result.metadata[key], result.metadata[f"{key}_name"]) == ("Why.", code)
    assert result.metadata.get("max_difference") == (["0.500000"] if status == "wrong" else None)


def test_the_judges_fault_means_retry_and_the_callers_raises():
    with pytest.warns(RuntimeWarning, match="Why"):
        assert compat.result_of(verdict("judge_error", "no_gpu", "start")) is None
    with pytest.raises(ValueError, match="Why"):
        compat.result_of(verdict("bad_input", "usage", "start"))


def test_both_forks_orders_of_arguments(monkeypatch):
    asked = []
    monkeypatch.setattr(compat, "_check_sources", lambda *call: asked.append(call) or verdict())
    half = compat.get_torch_dtype_from_string("fp16")
    shared = ("problem", "candidate", 7, 5, 100, True, "cuda_event", False, None, 1, "cuda", half)

    def evaluate(*tail, **named):
        return compat.eval_kernel_against_ref(*shared, *tail, **named)

    assert evaluate().metadata["excessive_speedup"]
    expected = {"seed": 7, "trials": 5, "device": "cuda:1", "precision": "fp16", "no_timing": False}
    assert expected.items() <= asked[0][2].items()
    assert "excessive_speedup" not in evaluate(True, 30).metadata
    assert "excessive_speedup" not in evaluate(None, None, True, 30).metadata
    assert "excessive_speedup" not in evaluate(check_for_excessive_speedup=False).metadata
    assert evaluate("older kernel", "triton").speedup_vs_source == 1
    assert asked[-1][1] == "older kernel"
    with pytest.raises(TypeError, match="speed"):
        evaluate(speed=1)


def test_real_verdicts(judge, request):
    request.addfinalizer(compat._shared.close)
    problem, right = judge.fixed.read_text(), (judge.examples / "mean_vrank.py").read_text()

    def evaluate(candidate, **options):
        return compat.eval_kernel_against_ref(problem, candidate, device="cpu", **options)

    timed = evaluate(right, num_correct_trials=2, measure_performance=True)
    assert (timed.correctness, timed.metadata["correctness_trials"]) == (True, "(2 / 2)")
    assert 0 < timed.runtime < 10
    wrong = evaluate(right.replace("vrank.mean", "vrank.sum"))
    assert (wrong.compiled, wrong.correctness) == (True, False)
    assert not evaluate("class ModelNew(").compiled
    untimed = evaluate("ModelNew = Model")
    assert (untimed.compiled, untimed.correctness, untimed.runtime) == (True, True, -1)
    assert not evaluate("ModelNew = Model", policy="warpjudge").correctness
