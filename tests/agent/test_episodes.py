"""`warpjudge optimize`, with a scripted model."""

import re
import subprocess
from pathlib import Path

import pytest
from model_server import APIS, ContextFull, Hang, ModelServer, Say, Status

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
RIGHT = (EXAMPLES / "mean_vrank.py").read_text()
WRONG = RIGHT.replace("vrank.mean", "vrank.sum")
SLOW = RIGHT.replace("        return", "        sum(range(5000))\n        return")

SHARED_BUFFER = """
class ModelNew(nn.Module):
    buffers_by_shape = {}

    def forward(self, x):
        mean = extension.rank_mean(x)
        return self.buffers_by_shape.setdefault(mean.shape, mean).copy_(mean)
"""


def call(tool, code):
    return tool, {"kernel_code": code}


def calls(tool, code):
    return Say(reasoning=f"Next comes {tool}.", calls=[call(tool, code)])


@pytest.mark.parametrize("api", APIS)
def test_a_model_mends_checks_profiles_and_submits_a_kernel(optimize, api, device):
    right = (EXAMPLES / f"mean_{device}.py").read_text()
    broken = right.replace("x = x.contiguous();", "x = x.contiguous(undeclared);")
    sharing = right[: right.index("class ModelNew")] + SHARED_BUFFER
    script = [
        calls("compile_kernel", broken),
        calls("compile_kernel", right),
        calls("run_correctness", right),
        calls("profile_kernel", right),
        calls("run_correctness", sharing),
        calls("submit_kernel", right),
    ]
    with ModelServer(script) as server:
        episode = optimize(server, "--seed", 7, api=api, device=device)

    episode.assert_ended(0, "accepted", "submitted")
    assert episode.kernel == right
    error, built, checked, profiled, refused, submitted = episode.outputs
    line = broken[: broken.index("undeclared")].count("\n") + 1
    assert error.startswith("compile_kernel FAILED: ")
    assert f"kernel.py:{line}" in error and "undeclared" in error and len(error) < 1000
    assert built.startswith("compile_kernel PASSED: ")
    assert re.match(r"run_correctness PASSED: all \d+ trials matched", checked)
    assert profiled.startswith("profile_kernel PASSED: ") and "floor" in profiled
    assert refused.startswith("run_correctness FAILED: ") and "output_overwritten" in refused
    assert submitted.startswith("submit_kernel PASSED: ")

    last = server.requests[-1]
    assert last.results == episode.outputs[:-1]
    assert len(last.tools) == 9
    opening, *steps, ending = episode.record
    assert opening["format"] == 1 and opening["backend"] == device
    assert opening["system_prompt"] == last.system and opening["hardware"] in last.system
    assert opening["problem"]["source"] == optimize.judge.small.read_text()
    assert opening["problem"]["source"].strip() in last.prompts[0]
    replies, results = steps[::2], steps[1::2]
    assert [reply["reasoning"] for reply in replies] == [say.reasoning for say in script]
    assert (episode["episode"]["input_tokens"], episode["episode"]["output_tokens"]) == (600, 120)
    seeds = [result["verdict"]["seed"] for result in results[2:]]
    assert len(set(seeds)) == 4 and seeds[-1] == ending["verdict"]["seed"] == episode["seed"]
    assert not any(str(seed) in output for seed in seeds for output in episode.outputs)


def test_mistaken_replies_are_explained_and_the_fastest_kernel_is_submitted_for_it(optimize):
    mistakes = [
        ("run_correctness", '{"kernel_code": "unclosed'),
        ("run_correctness", {"code": RIGHT}),
        ("bash", {"command": "ls"}),
        call("submit_kernel", "\0"),
    ]
    others = [("get_gpu_specs", ""), ("ert_roofline", {}), call("disassemble_kernel", RIGHT)]
    script = [
        Say(calls=mistakes),
        Say(calls=[("static_check", '{"kernel_code": "import tor')], truncated=True),
        Say(calls=[*others, call("static_check", "def f(:")]),
        Say("Let me think."),
        Say(calls=[call("profile_kernel", RIGHT), call("profile_kernel", SLOW)]),
        Say(f"Here:\n```python\n{WRONG}```"),
        Say("Done."),
    ]
    with ModelServer(script) as server:
        episode = optimize(server, "--max-turns", len(script))

    episode.assert_ended(0, "accepted", "out_of_turns")
    assert episode.kernel == episode.record[-1]["kernel"] == RIGHT
    expected = [
        "run_correctness FAILED: its arguments are not JSON",
        "run_correctness FAILED: it needs a string named kernel_code",
        "bash FAILED: there is no such tool. There are compile_kernel, ",
        "submit_kernel FAILED: nothing was judged",
        "static_check FAILED: the reply was cut off",
        "get_gpu_specs PASSED: CPU specs for ",
        "ert_roofline PASSED: measured on ",
        "disassemble_kernel PASSED: No GPU kernel was compiled",
        "static_check FAILED: 1 finding.\nerror syntax_error at kernel.py:1",
        "profile_kernel PASSED: accepted",
        "profile_kernel PASSED: accepted",
    ]
    assert [
        text[: len(start)] for text, start in zip(episode.outputs, expected, strict=True)
    ] == expected
    assert "against previous_kernel.py: worse" in episode.outputs[-1]
    _task, cut, no_call, warning, code_only = server.requests[-1].prompts
    assert "cut off" in cut and "called no tool" in no_call and "2 turns left" in warning
    assert "Code in a reply is not run" in code_only and "last turn" in code_only


def test_a_killed_episode_goes_on_and_a_rejected_submission_ends_it(optimize):
    hang = Hang()
    script = [calls("run_correctness", RIGHT), hang, calls("submit_kernel", WRONG)]
    record = optimize.folder / "episode.jsonl"
    with ModelServer(script) as server:
        with subprocess.Popen(optimize.command(server), stdout=subprocess.PIPE, text=True) as first:
            assert hang.reached.wait(120)
            rival = optimize(server)
            first.kill()
            assert re.search(r"Turn 1 of 10\n.*model.*\n  ok +run_correctness", first.stdout.read())
        hang.release()
        assert rival.exit_code == 2 and "Another process" in rival["findings"][0]["message"]
        assert (optimize.folder / "kernel.py").read_text() == RIGHT
        whole = record.read_text()
        record.write_text(whole + '{"type": "reply", "te')

        episode = optimize(server)
        episode.assert_ended(1, "wrong", "submitted")
        assert record.read_text().startswith(whole)
        assert [request.replies for request in server.requests] == [0, 1, 1]
        assert server.requests[1].body == server.requests[2].body
        assert episode.kernel == RIGHT

        assert optimize(server) == episode
        other = optimize(server, "--max-turns", 3)
        assert other.exit_code == 2 and "max_turns is 10, not 3" in other["findings"][0]["message"]
        assert len(server.requests) == 3


def test_faults_that_are_not_the_models_pause_it_and_cost_nothing(optimize):
    uncached = (EXAMPLES / "mean_cpu.py").read_text().replace("rank_mean_cpu", "never_built")
    script = [
        Status(401),
        *[calls("submit_kernel", uncached)] * 3,
        calls("run_correctness", RIGHT),
        ContextFull(),
        Say(),
    ]
    options = ("--max-turns", 2, "--max-tool-calls", 1)
    with ModelServer(script) as server:
        optimize(server, *options).assert_ended(2, "model_error", None)
        paused = optimize(server, *options, env={"CXX": "no-such-compiler"})
        paused.assert_ended(4, "judge_error", None)
        assert len(paused.outputs) == 3 and all("not counted" in text for text in paused.outputs)
        optimize(server, *options).assert_ended(0, "accepted", "context_full")


def test_an_unfit_problem_asks_no_model(optimize):
    with ModelServer([]) as server:
        episode = optimize(server, problem=optimize.judge.problem("return x * 0"))
    episode.assert_ended(3, "bad_problem", "bad_problem")
    assert server.requests == [] and episode.kernel is None


def test_a_silent_model_runs_out_of_time_with_no_kernel(optimize):
    hang = Hang()
    with ModelServer([hang, Say()]) as server:
        episode = optimize(server, "--max-time", 0.5)
        hang.release()
    episode.assert_ended(1, "no_kernel", "out_of_time")
    assert episode["episode"]["model_s"] >= 0.4


def test_options_that_the_server_refused_at_once_can_be_mended(optimize):
    with ModelServer([Status(400), calls("submit_kernel", WRONG)]) as server:
        optimize(server, "--reasoning-effort", "hgih").assert_ended(2, "model_error", None)
        episode = optimize(server, "--reasoning-effort", "high")
    episode.assert_ended(1, "wrong", "submitted")
    assert episode.record[0]["settings"]["reasoning_effort"] == "high"


@pytest.mark.parametrize("out", ["problems/runs/one", "problems"])
def test_a_kernel_reads_no_key_no_record_and_no_working_folder(optimize, out):
    """Not even a key whose name the sandbox would let through."""
    judge, key = optimize.judge, "sk-not-for-kernels-0123"
    (judge.folder / "problems/runs").mkdir(parents=True)
    problem = judge.file("problems/problem.py", judge.small.read_text())
    optimize.folder = judge.folder / out
    paths = [
        str(path)
        for path in (problem, optimize.folder / "episode.jsonl", judge.file("notes.txt", ""))
    ]
    prying = f"""
import os
def opens(path):
    try:
        return bool(open(path))
    except OSError:
        return False
raise ValueError(os.environ.get("TORCH_MODEL"), [opens(path) for path in {paths}])
"""
    with ModelServer([calls("submit_kernel", prying)]) as server:
        episode = optimize(
            server, "--api-key-env", "TORCH_MODEL", problem=problem, env={"TORCH_MODEL": key}
        )
    assert server.requests[0].key == key
    assert "(None, [False, False, False])" in episode.outputs[0]
    assert key not in str(episode.record)


@pytest.mark.parametrize("backend", ["cpu", "cuda", "triton"])
def test_the_example_in_each_prompt_is_accepted(optimize, backend, request):
    device = "cpu" if backend == "cpu" else request.getfixturevalue("gpu")
    problem = optimize.judge.problem("return a * x + 1", "torch.randn(1000), 1.5", arguments="x, a")

    def repeat_example(asked):
        return Say(re.search(r"```python\n.*?```", asked.system, re.DOTALL)[0])

    with ModelServer(repeat_example) as server:
        episode = optimize(
            server, "--backend", backend, "--max-turns", 1, problem=problem, device=device
        )
    episode.assert_ended(0, "accepted", "out_of_turns")


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--max-turns", "-1"], "at least 1, not '-1'"),
        (["--max-time", "nan"], "positive number of seconds"),
        (["--tools", "static_check,ncu"], "no tool 'ncu'"),
        (["--extra-body", "[1]"], "must be a JSON object"),
        (["--api-key-env", "NO_SUCH_VARIABLE"], "NO_SUCH_VARIABLE"),
    ],
)
def test_bad_options_are_named_and_nothing_is_written(optimize, options, complaint):
    with ModelServer([]) as server:
        episode = optimize(server, *options)
    assert episode.exit_code == 2 and complaint in episode["findings"][0]["message"]
    assert not optimize.folder.exists()


def test_a_kernel_file_of_the_users_is_not_replaced(optimize):
    mine = optimize.folder / "kernel.py"
    optimize.folder.mkdir()
    mine.write_text("mine")
    with ModelServer([Status(401)]) as server:
        episode = optimize(server)
        assert (episode.exit_code, episode.kernel) == (2, "mine")
        mine.unlink()
        optimize(server).assert_ended(2, "model_error", None)
        mine.write_text("mine too")
        episode = optimize(server)
    assert "would be replaced" in episode["findings"][0]["message"] and episode.kernel == "mine too"


def test_an_emptied_record_starts_again_and_its_kernel_is_kept(optimize):
    optimize.folder.mkdir()
    (optimize.folder / "episode.jsonl").touch()
    (optimize.folder / "kernel.py").write_text("earlier")
    with ModelServer([calls("submit_kernel", RIGHT)]) as server:
        assert optimize(server).kernel == RIGHT
    assert (optimize.folder / "kernel.yours-1.py").read_text() == "earlier"


def test_what_the_user_writes_meanwhile_is_kept_and_the_kernel_loses_its_markdown(optimize):
    script = [calls("compile_kernel", RIGHT), calls("submit_kernel", f"```python\n{RIGHT}```")]

    def write_and_answer(request):
        with (optimize.folder / "kernel.py").open("a") as file:
            file.write("mine ")
        return script[request.replies]

    with ModelServer(write_and_answer) as server:
        episode = optimize(server)
    assert episode.kernel.strip() == RIGHT.strip()
    assert (optimize.folder / "kernel.yours-1.py").read_text() == "mine mine "
    assert "Triton compiles only in the tools" in episode.outputs[0]


def test_other_random_numbers_fail_a_call_and_only_the_submission_has_upstreams_seed(optimize):
    problem = optimize.judge.problem("return nn.functional.dropout(x.mean(0), 0.2)")
    same = RIGHT.replace("vrank.mean(x, dim=0)", "nn.functional.dropout(vrank.mean(x), 0.2)")
    noise = RIGHT.replace("(x, dim=0)", "(x, dim=0).uniform_()")
    script = [calls("run_correctness", noise), calls("submit_kernel", same)]
    with ModelServer(script) as server:
        episode = optimize(server, "--extra-body", '{"top_p": 0.5}', problem=problem)
    episode.assert_ended(0, "accepted", "submitted")
    assert "wrong_distribution" in episode.outputs[0]
    assert episode.record[0]["settings"]["extra_body"] == '{"top_p":0.5}'

    optimize.folder /= "upstream"
    with ModelServer([calls("run_correctness", RIGHT), calls("submit_kernel", RIGHT)]) as server:
        episode = optimize(server, "--policy", "kernelbench")
    assert episode.record[2]["verdict"]["seed"] != episode["seed"] == 42


def test_a_profile_applies_the_episodes_stress(optimize):
    limited = RIGHT.replace("        return", "        assert x.shape[2] == 48\n        return")
    with ModelServer([calls("profile_kernel", limited), calls("submit_kernel", WRONG)]) as server:
        episode = optimize(server, "--stress", problem=optimize.judge.fixed)
    assert episode.outputs[0].startswith("profile_kernel FAILED") and episode.kernel is None
