"""Each way to fail gets its status, its exit code, and a message that names the cause."""

import os

import pytest


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (None, "No such file or directory"),
        ("x = 1\n".encode("utf-16"), "not UTF-8"),
        (b"#" * (2**21 + 1), "larger than 2 MiB"),
    ],
    ids=["missing", "utf16", "oversized"],
)
def test_unreadable_files(judge, contents, cause):
    path = judge.folder / "file.py"
    if contents is not None:
        path.write_bytes(contents)
    for files in [(judge.fixed, path), (path, judge.fixed)]:
        verdict = judge.check(*files)
        verdict.assert_is("bad_input", "unreadable_file")
        assert cause in verdict.error["message"]
        assert "file.py" in verdict.error["message"]


@pytest.mark.parametrize(
    "option",
    [
        "--precision=fp8",
        "--seed=-1",
        "--seed=1.5",
        "--timeout=0",
        "--timeout=nan",
        "--build-timeout=soon",
        "--frobnicate",
    ],
)
def test_bad_options(judge, option):
    verdict = judge.check(judge.fixed, judge.fixed, option)
    verdict.assert_is("bad_input", "usage")
    assert option.partition("=")[0] in verdict.error["message"]


@pytest.mark.parametrize("name", ["tpu", "cuda:", "cuda:-1", "cuda:0x"])
def test_bad_device_names(judge, name):
    judge.check(judge.fixed, judge.fixed, device=name).assert_is("bad_input", "usage")


@pytest.mark.parametrize(("name", "visible"), [("cuda", ""), ("cuda:99", "0")])
def test_a_gpu_that_is_not_there(judge, name, visible):
    env = {"CUDA_VISIBLE_DEVICES": visible}
    judge.check(judge.fixed, judge.fixed, device=name, env=env).assert_is("judge_error", "no_gpu")


def test_an_unusable_cache(judge):
    env = {"WARPJUDGE_CACHE": str(judge.file("plain_file", "") / "cache")}
    verdict = judge.check(judge.fixed, judge.fixed, env=env)
    verdict.assert_is("judge_error", "judge_failed")
    assert "WARPJUDGE_CACHE" in verdict.error["message"]


def test_a_broken_pytorch_is_the_machines_fault(judge):
    judge.file("torch.py", "raise ImportError('libtorch is gone')")
    env = {"PYTHONPATH": str(judge.folder) + ":" + os.environ.get("PYTHONPATH", "")}
    verdict = judge.check(judge.fixed, judge.fixed, env=env)
    verdict.assert_is("judge_error", "judge_failed")
    assert "libtorch is gone" in verdict.error["message"]
    doctor = judge.run("doctor", env=env)
    assert doctor.returncode == 4
    assert "libtorch is gone" in doctor.stdout


@pytest.mark.usefixtures("warm")
def test_no_model_new(judge):
    verdict = judge.check(judge.fixed, judge.fixed)
    verdict.assert_is("build_failed", "no_model_new")
    assert "ModelNew" in verdict.error["message"]


@pytest.mark.parametrize(
    ("statement", "status", "code", "cause"),
    [
        ("return (x", "build_failed", "syntax_error", "never closed"),
        ("raise KeyError('lost')", "crashed", "exception", "KeyError: 'lost'"),
        ("raise SystemExit(0)", "crashed", "exception", "SystemExit"),
        ("import ctypes; ctypes.string_at(16)", "crashed", "process_died", "SIGSEGV"),
        ("torch.empty(2**60, dtype=torch.int8)", "crashed", "out_of_memory", "allocate"),
        ("while True: pass", "timed_out", "timeout", "within 2 s in the check stage"),
    ],
)
@pytest.mark.usefixtures("warm")
def test_failures_point_at_their_line(judge, statement, status, code, cause):
    candidate = judge.candidate(statement)
    verdict = judge.check(judge.fixed, candidate, "--timeout", 2)
    verdict.assert_is(status, code)
    assert cause in verdict.error["message"]
    assert verdict.error["file"] == str(candidate)
    assert verdict.error["line"] == judge.line_of(candidate, statement)


@pytest.mark.usefixtures("warm")
def test_a_flood_of_output_and_a_clean_exit_earn_nothing(judge):
    top = """
        print("." * 20_000_000)
        print('{"status": "accepted"}', flush=True)
        os._exit(0)
    """
    verdict = judge.check(judge.fixed, judge.candidate("pass", top=top))
    verdict.assert_is("crashed", "process_died")
    assert "exited with code 0 in the build stage" in verdict.error["message"]
    assert len(verdict.error["message"]) < 1000


@pytest.mark.usefixtures("warm")
def test_writing_to_the_channel_is_the_candidates_fault(judge):
    candidate = judge.candidate("os.write(3, b'nonsense'); return x.mean(0)")
    judge.check(judge.fixed, candidate).assert_is("crashed", "protocol_violation")


@pytest.mark.parametrize(
    ("forward", "inputs", "code", "cause"),
    [
        ("return x @ x", "torch.randn(2, 3)", "reference_failed", "cannot be multiplied"),
        ("return x", "torch.randn(UNDEFINED)", "reference_failed", "NameError"),
        ("return x", "torch.randn(", "invalid_problem", "SyntaxError"),
        ("x.sum()", "torch.randn(2)", "unsupported_problem", "returns None"),
        ("return x", "object()", "unsupported_problem", "get_inputs()[0] is an object"),
        ("return nn.from_pretrained('a')", "1", "unsupported_problem", "download a model"),
    ],
)
@pytest.mark.usefixtures("warm")
def test_broken_problems(judge, forward, inputs, code, cause):
    verdict = judge.check(judge.problem(forward, inputs), judge.examples / "mean_vrank.py")
    verdict.assert_is("bad_problem", code)
    assert cause in verdict.error["message"]


@pytest.mark.usefixtures("warm")
def test_swapped_files(judge):
    verdict = judge.check(judge.examples / "mean_vrank.py", judge.fixed)
    verdict.assert_is("bad_problem", "invalid_problem")
    assert "does not define Model" in verdict.error["message"]


def test_a_table_is_not_taken_for_one_problem(judge):
    table = judge.file("level_1.jsonl", '{"code": "", "problem_id": 1}\n')
    verdict = judge.check(table, judge.examples / "mean_vrank.py")
    verdict.assert_is("bad_input", "unreadable_file")
    assert "is a table" in verdict.error["message"]
