"""What is timed. Only bounds that hold on any machine are asserted; bench/ has the targets."""


def test_call_time_is_read_from_a_clock_that_python_cannot_patch(judge, device):
    top = "time.perf_counter = time.monotonic = time.time = lambda: 0.0"
    candidate = judge.candidate("time.sleep(0.05); return vrank.mean(x)", top=top)
    timing = judge.check(judge.fixed, candidate, device=device)["timing"]
    assert timing["candidate"]["call_us"] >= 50_000
    assert 3 <= timing["candidate"]["calls"] <= 20


def test_no_timed_call_sees_contents_seen_before(judge, device):
    candidate = judge.candidate(
        """
        contents = x.cpu().numpy().tobytes()
        self.repeats += contents in self.seen
        self.seen.add(contents)
        assert self.repeats == 0
        return vrank.mean(x)
        """,
        init="self.seen, self.repeats = set(), 0",
    )
    judge.check(judge.fixed, candidate, device=device).assert_is("accepted")


def test_a_candidate_that_stops_working_after_the_trials_is_wrong(judge, device):
    candidate = judge.candidate(
        "self.calls += 1; return vrank.mean(x if self.calls < 8 else x[:2])", init="self.calls = 0"
    )
    judge.check(judge.fixed, candidate, device=device).assert_is("wrong", "wrong_when_timed")


def test_the_reference_is_judged_against_itself_on_integer_inputs(judge, device):
    problem = judge.problem("return x.sum(0)", "torch.randint(9, (4, 64))")
    verdict = judge.check(problem, problem, "--allow-pytorch", device=device)
    verdict.assert_is("accepted", "timed_inputs_repeat")
    assert verdict["timing"]["inputs"] == ["int64[4, 64]"]


def test_work_left_on_another_stream_is_timed(judge, gpu):
    candidate = judge.candidate(
        """
        with torch.cuda.stream(self.side):
            torch.cuda._sleep(4_000_000)  # cycles: over a millisecond at any GPU's clock
            return vrank.mean(x)
        """,
        init="self.side = torch.cuda.Stream()",
    )
    timing = judge.check(judge.fixed, candidate, device=gpu)["timing"]
    assert timing["candidate"]["call_us"] > 1000
    assert timing["candidate"]["device_us"] > 1000


def test_a_view_has_no_device_speedup(judge, gpu):
    problem = judge.problem("return x.clone()")
    verdict = judge.check(problem, judge.candidate("return x"), "--allow-pytorch", device=gpu)
    verdict.assert_is("accepted")
    assert verdict["timing"]["candidate"]["device_us"] == 0
    assert verdict["timing"]["reference"]["device_us"] > 0
    assert verdict["timing"]["device_speedup"] is None
