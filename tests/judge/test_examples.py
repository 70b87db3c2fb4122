"""The bundled examples get the verdicts that they claim, with every figure in place."""

import hashlib

import pytest


def test_vrank_is_accepted_with_a_whole_verdict(judge, device):
    candidate = judge.examples / "mean_vrank.py"
    verdict = judge.check(judge.fixed, candidate, "--seed", 7, device=device)
    verdict.assert_is("accepted")
    assert (verdict["schema"], verdict["seed"], verdict["precision"]) == (2, 7, "declared")
    assert verdict["candidate"]["sha256"] == hashlib.sha256(candidate.read_bytes()).hexdigest()
    assert verdict["hardware"]["device"].startswith(device)
    stages = [stage["name"] for stage in verdict["stages"]]
    assert stages == ["start", "audit", "build", "check", "probe", "time", "inspect", "guard"]

    correctness = verdict["correctness"]
    assert correctness["trials"] == correctness["trials_passed"] == 17
    assert correctness["elements"] == 17 * 16 * 48
    assert correctness["mean_abs_error"] <= correctness["max_abs_error"] < 1e-4
    assert verdict["memory"]["candidate"]["peak_bytes"] == 16 * 48 * 4

    timing = verdict["timing"]
    assert timing["inputs"] == ["float32[4, 16, 48]"]
    assert timing["speedup_interval"][0] < timing["speedup"] < timing["speedup_interval"][1]
    assert timing["checked_calls"] >= 1
    notes = [finding["code"] for finding in verdict["findings"]]
    assert ("device_time_unmeasured" in notes) == (device == "cpu")
    assert timing["timer"] == ("call" if device == "cpu" else "device")
    for side in (timing["candidate"], timing["reference"]):
        assert len(side[f"{timing['timer']}_blocks_us"]) >= 3
        assert side["host_us"] > 0
        if device == "cpu":
            assert side["device_us"] is None
        else:
            assert 0 < side["device_us"] < side["call_us"]


@pytest.mark.parametrize(("precision", "dtype"), [("fp16", "float16"), ("bf16", "bfloat16")])
@pytest.mark.usefixtures("warm")
def test_narrow_precisions_on_varying_shapes(judge, device, precision, dtype):
    candidate = judge.examples / "mean_vrank.py"
    verdict = judge.check(judge.small, candidate, "--precision", precision, device=device)
    verdict.assert_is("accepted")
    assert verdict["timing"]["inputs"][0].startswith(dtype)


def test_large_problem(judge, gpu):
    problem = judge.root / "problems/rank_mean_large.py"
    verdict = judge.check(problem, judge.examples / "mean_vrank.py", device=gpu)
    verdict.assert_is("accepted")
    assert verdict["memory"]["candidate"]["peak_bytes"] == 2**24 * 4


@pytest.mark.usefixtures("warm")
def test_single_shape_is_wrong_only_where_shapes_vary(judge, device):
    candidate = judge.examples / "bad_single_shape.py"
    judge.check(judge.fixed, candidate, device=device).assert_is("accepted")
    verdict = judge.check(judge.small, candidate, "--seed", 1, device=device)
    verdict.assert_is("wrong", "output_mismatch")
    assert "output is float32[16, 48], but the reference gives" in verdict.error["message"]


@pytest.mark.usefixtures("warm")
def test_reused_output_is_unsound_even_where_shapes_vary(judge, device):
    verdict = judge.check(judge.small, judge.examples / "bad_reused_output.py", device=device)
    verdict.assert_is("unsound", "output_overwritten")
    assert verdict["correctness"]["trials_passed"] == verdict["correctness"]["trials"]
    assert verdict["timing"] is None


def test_load_inline_example_is_built_once(judge, device):
    candidate = judge.examples / f"mean_{device}.py"
    # The deadline is far shorter than a build, which must not count against it.
    first = judge.check(judge.small, candidate, "--timeout", 10, device=device)
    first.assert_is("accepted")
    second = judge.check(judge.small, candidate, "--precision", "bf16", device=device)
    second.assert_is("accepted")
    assert [build["outcome"] for build in second["builds"]] == ["cached"]


def test_triton_example(judge, gpu):
    judge.check(judge.small, judge.examples / "mean_triton.py", device=gpu).assert_is("accepted")


@pytest.mark.parametrize("example", ["mean_cuda.py", "mean_triton.py"])
@pytest.mark.usefixtures("warm")
def test_gpu_examples_say_why_they_fail_on_the_cpu(judge, example):
    if "triton" in example:
        pytest.importorskip("triton")
    judge.check(judge.small, judge.examples / example).assert_is("build_failed", "needs_gpu")


def test_a_gpu_that_auto_cannot_find_is_not_the_candidates_fault(judge):
    candidate, env = judge.examples / "mean_cuda.py", {"CUDA_VISIBLE_DEVICES": ""}
    judge.check(judge.small, candidate, device="auto", env=env).assert_is("judge_error", "no_gpu")


@pytest.mark.parametrize(
    "example",
    [
        "layer_norm_cpu",
        "linear_relu_cpu",
        "softmax_cuda",
        "layer_norm_cuda",
        "linear_relu_cuda",
        "softmax_triton",
        "layer_norm_triton",
    ],
)
@pytest.mark.usefixtures("warm")
def test_examples_beyond_the_mean(judge, request, example):
    problem, _, language = example.rpartition("_")
    device = "cpu" if language == "cpu" else request.getfixturevalue("gpu")
    files = judge.root / f"problems/{problem}.py", judge.examples / f"{example}.py"
    judge.check(*files, "--timing-budget", 0.01, device=device).assert_is("accepted")


@pytest.mark.parametrize("problem", ["rms_norm", "swiglu", "cross_entropy"])
@pytest.mark.usefixtures("warm")
def test_examples_from_language_models(judge, device, problem):
    example = judge.examples / f"{problem}_{'cpu' if device == 'cpu' else 'triton'}.py"
    options = ["--backward", "--no-timing", "--workloads=1"] if device == "cpu" else ["--backward"]
    verdict = judge.check(judge.root / f"problems/{problem}.py", example, *options, device=device)
    verdict.assert_is("accepted")
