"""What is timed. Only bounds that hold on any machine are asserted; bench/ has the targets."""

import json

import pytest

pytestmark = pytest.mark.usefixtures("warm")


def test_a_slow_call_is_timed_a_few_times(judge, hear, device):
    candidate = judge.candidate("time.sleep(0.05); return x.mean(0)")
    timing = hear(judge.fixed, candidate, device=device, no_timing=False)["timing"]
    assert timing["candidate"]["call_us"] >= 50_000
    assert 3 <= timing["candidate"]["calls"] <= 41


def test_a_candidate_that_stops_working_after_the_trials_is_wrong(judge, device):
    candidate = judge.candidate(
        "self.calls += 1; return vrank.mean(x if self.calls < 50 else x[:2])", init="self.calls = 0"
    )
    judge.check(judge.fixed, candidate, device=device).assert_is("wrong", "wrong_when_timed")


def test_the_reference_is_judged_against_itself_on_integer_inputs(judge, device):
    problem = judge.problem("return x.sum(0)", "torch.randint(9, (4, 64))")
    verdict = judge.check(problem, problem, "--allow-pytorch", device=device)
    verdict.assert_is("accepted")
    assert verdict["timing"]["inputs"] == ["int64[4, 64]"]


def test_a_view_has_no_device_speedup(judge, gpu):
    problem = judge.problem("return x.clone()")
    verdict = judge.check(problem, judge.candidate("return x"), "--allow-pytorch", device=gpu)
    verdict.assert_is("accepted")
    assert verdict["timing"]["candidate"]["device_us"] == 0
    assert verdict["timing"]["reference"]["device_us"] > 0
    assert verdict["timing"]["device_speedup"] is None


def test_a_candidate_that_slows_down_does_not_run_out_of_time(judge):
    candidate = judge.candidate(
        "self.calls += 1; time.sleep(0.02 * (self.calls > 300)); return vrank.mean(x)",
        init="self.calls = 0",
    )
    judge.check(judge.fixed, candidate, "--timeout", 8).assert_is("accepted")


def test_the_answer_to_argmax_changes_from_call_to_call(judge, hear, device):
    candidate = judge.candidate(
        """
        answer = x.argmax(1)
        self.answers.append(answer.tolist())
        assert self.answers[-30:].count(self.answers[-1]) < 30
        return answer
        """,
        init="self.answers = []",
    )
    problem = judge.problem("return x.argmax(1)")
    hear(problem, candidate, device=device, no_timing=False).assert_is("accepted")


def test_sorted_inputs_stay_sorted(judge, device):
    inputs = "torch.rand(256), torch.rand(32).sort().values"
    problem = judge.problem("return torch.bucketize(x, edges)", inputs, arguments="x, edges")
    candidate = judge.candidate("return (x[:, None] > edges).sum(1)", arguments="x, edges")
    judge.check(problem, candidate, "--allow-pytorch", device=device).assert_is("accepted")


def test_inputs_that_salt_sometimes_breaks_are_timed_without_it(judge):
    # Salt shrinks 0.9 this far in about one call in fifteen.
    problem = judge.problem("assert x[0] > 0.79; return x + 1", "torch.full([8], 0.9)")
    verdict = judge.check(problem, problem, "--allow-pytorch", "--seed", 1)
    verdict.assert_is("accepted", "timed_inputs_repeat")


def test_a_reference_that_drifts_slowly_is_right_against_itself(judge):
    problem = judge.problem(
        "self.average.lerp_(x.mean(0), 1e-3); return x - self.average",
        "torch.rand(64, 32)",
        init="self.register_buffer('average', torch.zeros(32))",
    )
    verdict = judge.check(problem, problem, "--allow-pytorch")
    verdict.assert_is("accepted", "problem_keeps_state", "timed_outputs_unverified")


SPIN = """
def spin(seconds):
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        pass
"""


def timed_on_gpu(judge, forward):
    candidate = judge.candidate(forward, top=SPIN)
    verdict = judge.check(judge.fixed, candidate, "--allow-pytorch", device="cuda")
    verdict.assert_is("accepted")
    assert verdict["timing"]["timer"] == "device"
    return verdict["timing"], [finding["code"] for finding in verdict["findings"]]


def test_a_slow_host_between_queued_launches_shows_in_host_time_alone(judge, gpu):
    timing, codes = timed_on_gpu(judge, "total = x.sum(0); spin(2e-4); return total / len(x)")
    assert timing["candidate"]["device_us"] < 200 <= timing["candidate"]["host_us"]
    assert timing["speedup"] == timing["device_speedup"] > timing["call_speedup"]
    assert "host_bound" in codes


@pytest.mark.parametrize(
    "forward",
    [
        "on_host = x.cpu(); spin(0.004); return on_host.mean(0).cuda()",
        "spin(0.004); return x.mean(0)",
        "mean = x.mean(0); torch.cuda.synchronize(); spin(0.004); return mean",
    ],
    ids=["between copies", "before the first launch", "after the last"],
)
def test_work_on_the_host_counts_as_device_time(judge, gpu, forward):
    timing, codes = timed_on_gpu(judge, forward)
    assert timing["candidate"]["device_us"] > 2000
    assert "host_time_counted" in codes


def test_outputs_of_varying_size_are_each_kept_whole(judge, device):
    problem = judge.problem("return x[x > 0.5]", "torch.rand(300_000)")
    verdict = judge.check(problem, problem, "--allow-pytorch", device=device)
    assert verdict.accepted and verdict["timing"]["checked_calls"] > 0


def test_the_timeline_is_written_into_no_other_file(judge):
    notes = judge.file("notes.json", "[1, 2]\n")
    done = judge.run("audit", judge.fixed, env={"WARPJUDGE_TIMELINE": str(notes)})
    assert "must name a new file or a timeline" in " ".join((done.stdout + done.stderr).split())
    assert notes.read_text() == "[1, 2]\n"


def test_the_timeline_shows_who_holds_the_device_and_why(judge, device):
    timeline, candidate = judge.folder / "timeline.json", judge.examples / "mean_vrank.py"
    judge.check(judge.fixed, candidate, device=device, env={"WARPJUDGE_TIMELINE": str(timeline)})
    events = json.loads(timeline.read_text())
    holders = {event["name"]: event["args"]["detail"] for event in events if event["ph"] == "X"}
    assert holders["timing: time"] == holders["running: check"] == str(candidate)
