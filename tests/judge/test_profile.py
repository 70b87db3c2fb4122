"""`warpjudge profile`, and the speed of light. tests/unit/diagnosis_test.cpp has the hints."""

import json
import subprocess

import pytest

import warpjudge

MATRICES = "torch.randn(256, 512), torch.randn(512, 128)"


@pytest.fixture
def profile(shared_judge):
    def run(problem, candidate, **options):
        options = {"device": "cpu", "allow_pytorch": True, "timing_budget": 0.1} | options
        return shared_judge.profile(problem, candidate, **options)

    return run


def note(verdict, code):
    return next(finding["message"] for finding in verdict["findings"] if finding["code"] == code)


def test_the_command_prints_a_short_report_with_no_empty_section(judge):
    done = judge.run("profile", judge.fixed, judge.examples / "mean_vrank.py", "--device", "cpu")
    assert (done.returncode, done.stderr) == (0, "")
    assert len(done.stdout) <= 2000
    for part in (
        "accepted on",
        "-bound.",
        "candidate: call",
        "1x aten::mean",
        "floor: ",
        "only on a GPU",
    ):
        assert part in done.stdout
    assert "stalls" not in done.stdout


def test_the_breakdown_has_real_work_and_no_allocation(judge, profile, device):
    candidate = judge.candidate("torch.empty(9); return vrank.mean(x[None].neg().neg()[0])")
    found = profile(judge.fixed, candidate, device=device).profile
    work = found["candidate"]["work"]
    assert sorted(one["count"] for one in work) == [1, 2]
    kinds = {"cpu": {"operator", "native"}, "cuda": {"kernel"}}
    assert {one["kind"] for one in work} == kinds[device]
    assert 0 < found["candidate"]["busy_us"] <= found["candidate"]["call_us"]
    assert [one["count"] for one in found["reference"]["work"]] == [1]


def test_the_floor_counts_bytes_and_operations(judge, profile, device):
    init = "self.bias = nn.Parameter(torch.randn(128))"
    problem = judge.problem("return a @ b + self.bias", MATRICES, arguments="a, b", init=init)
    verdict = profile(problem, problem, device=device)
    roofline = verdict.profile["roofline"]
    assert roofline["least_work"] == {
        "bytes": 4 * (256 * 512 + 512 * 128 + 128 + 256 * 128),
        "operations": {"fp32": 2 * 256 * 512 * 128},
    }
    if device == "cpu":
        rates = roofline["ceilings"]["operations_per_s"]
        assert rates["fp64"] > rates["fp32"] / 4
    timed_us = verdict.timing["candidate"]["device_us" if device == "cuda" else "call_us"]
    assert verdict.timing["speed_of_light"] == pytest.approx(
        min(roofline["floor_us"] / timed_us, 1)
    )


@pytest.mark.parametrize(
    ("init", "forward", "floats", "operations"),
    [
        ("pass", "x.mul_(2)", 2 * 1024, 0),
        (
            "pass",
            "nn.functional.scaled_dot_product_attention(*[x[None]] * 3, is_causal=True)",
            2 * 1024,
            4 * 1024 * 16 // 2,
        ),
        (
            "self.rnn = nn.LSTM(32, 8, bias=False)",
            "self.rnn(x)[0]",
            1024 + 1280 + 256,
            2 * 32 * 1280,
        ),
        (
            "self.w = torch.randn(32, device='cuda' if torch.cuda.is_available() else 'cpu')",
            "x[0] @ self.w",
            1024 + 32 + 16,
            2 * 16 * 32,
        ),
        (
            "self.up = nn.ConvTranspose1d(16, 4, 3, bias=False)",
            "self.up(x)",
            1024 + 192 + 2 * 4 * 34,
            2 * 1024 * 4 * 3,
        ),
    ],
)
def test_the_least_work_of_other_operators(
    judge, profile, device, init, forward, floats, operations
):
    problem = judge.problem(f"return {forward}", "torch.randn(2, 16, 32)", init=init)
    work = profile(problem, problem, device=device, trials=1).profile["roofline"]["least_work"]
    assert (work["bytes"], sum(work["operations"].values())) == (4 * floats, operations)


def test_grouped_query_attention_is_counted_for_every_head_of_the_query(judge, profile, device):
    dtype = "bf16" if device == "cuda" else "fp32"  # a GPU has no fused kernel for it in float32
    problem = judge.problem(
        "return nn.functional.scaled_dot_product_attention(q, k, v, enable_gqa=True)",
        "torch.randn(1, 8, 64, 32), torch.randn(1, 2, 64, 32), torch.randn(1, 2, 64, 32)",
        arguments="q, k, v",
    )
    found = profile(problem, problem, device=device, precision=dtype, trials=1).profile
    assert found["roofline"]["least_work"] == {
        "bytes": {"bf16": 2, "fp32": 4}[dtype] * (8 + 2 + 2 + 8) * 64 * 32,
        "operations": {dtype: 4 * 8 * 64 * 64 * 32},
    }


def test_the_layers_after_grouped_query_attention_are_counted(judge, profile):
    forward = """
        for _ in range(2):
            q, k, v = self.qkv(x).view(1, 32, 8, 16).transpose(1, 2).split([4, 2, 2], 1)
            y = nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
            x = x + self.out(y.transpose(1, 2).flatten(2))
        return x
    """
    init = "self.qkv, self.out = nn.Linear(64, 128), nn.Linear(64, 64)"
    problem = judge.problem(forward, "torch.randn(1, 32, 64)", init=init)
    work = profile(problem, problem, trials=1).profile["roofline"]["least_work"]
    layer = 2 * 32 * 64 * (128 + 64) + 4 * 4 * 32 * 32 * 16 // 2
    assert work["operations"] == {"fp32": 2 * layer}


@pytest.mark.parametrize(
    ("forward", "why"),
    [
        ("torch.fft.rfft(x).abs()", "aten::_fft_r2c"),
        ("torch.from_numpy(x.numpy() @ x.numpy())", "outside PyTorch's operators"),
        ("(x[:, None] - x).abs().sum(-1)", "far larger than its inputs"),
    ],
)
def test_a_floor_that_cannot_be_counted_is_null(judge, profile, forward, why):
    problem = judge.problem(f"return {forward}", "torch.randn(64, 64)")
    verdict = profile(problem, problem, trials=1)
    assert verdict.accepted
    assert (verdict.timing["floor_us"], verdict.timing["speed_of_light"]) == (None, None)
    roofline = verdict.profile["roofline"]
    assert (roofline["floor_us"], roofline["least_work"]) == (None, None)
    message = note(verdict, "speed_of_light_unmeasured")
    assert message.startswith("There is no speed of light: the ") and why in message


def test_a_floor_that_does_not_hold_gives_no_speed_of_light(judge, hear):
    problem = judge.problem("return x[0] * 2", "torch.randn(1 << 20, 8)")
    verdict = hear(problem, problem, no_timing=False, trials=1, timing_budget=0.05)
    assert verdict["timing"]["speed_of_light"] is None
    assert "can be done with less" in note(verdict, "speed_of_light_unmeasured")


def test_a_slow_host_is_the_first_hint_and_a_delta(judge, profile, device):
    candidate = judge.candidate("time.sleep(0.002); return vrank.mean(x)")
    earlier = judge.examples / "mean_vrank.py"
    found = profile(judge.fixed, candidate, device=device, against=earlier).profile
    assert (found["class"], found["hints"][0]["code"]) == ("host", "host_overhead")
    # A GPU waits for the first millisecond.
    assert 900 < found["hints"][0]["most_gain_us"] < found["candidate"][f"{found['timer']}_us"]
    assert (found["delta"]["change"], found["delta"]["status"]) == ("worse", "accepted")
    assert found["delta"]["candidate"]["call_us"] > 2000 > found["delta"]["earlier"]["call_us"]
    assert "against mean_vrank.py: worse" in found["text"]


def test_a_wrong_candidate_is_profiled_but_not_credited(judge, profile, device):
    verdict = profile(judge.fixed, judge.candidate("return x.sum(0)"), device=device)
    assert (verdict.status, verdict.timing) == ("wrong", None)
    assert verdict.profile["candidate"]["work"]
    assert "wrong_values: In trial 1" in verdict.profile["text"]


def test_a_candidate_that_does_not_run_has_no_profile(judge, profile):
    verdict = profile(judge.fixed, judge.candidate("raise ValueError('no')"))
    assert (verdict.status, verdict.profile) == ("crashed", None)


def test_an_earlier_candidate_that_does_not_run_is_named(judge, profile):
    earlier = judge.candidate("raise ValueError('no')")
    verdict = profile(judge.fixed, judge.examples / "mean_vrank.py", against=earlier)
    assert (verdict.status, verdict.profile["delta"]) == ("accepted", None)
    assert "crashed" in note(verdict, "delta_unmeasured")


def test_both_candidates_may_be_pipes(judge):
    pipe = f"<(cat '{judge.examples / 'mean_vrank.py'}')"
    command = (
        f"'{judge.command}' profile '{judge.fixed}' {pipe} --against {pipe} --device cpu --json"
    )
    verdict = json.loads(subprocess.run(["bash", "-c", command], capture_output=True).stdout)
    assert verdict["profile"]["delta"]["status"] == "accepted"


def test_bad_input(judge):
    done = judge.run("profile", judge.fixed, judge.fixed, "--against", "absent.py", "--json")
    verdict = json.loads(done.stdout)
    assert (done.returncode, verdict["profile"]) == (2, None)
    assert "absent.py" in verdict["findings"][0]["message"]
    with pytest.raises(TypeError, match="no_timing"):
        warpjudge.profile(judge.fixed, judge.fixed, no_timing=True)


def test_a_triton_kernel_has_counters_and_code(judge, profile, gpu):
    verdict = profile(judge.fixed, judge.examples / "mean_triton.py", device=gpu, disassemble=True)
    (kernel,) = verdict.profile["candidate"]["work"]
    (code,) = verdict.disassembly["kernels"]
    assert code["name"] == kernel["name"]
    assert "LDG" in code["sass"]
    assert "ld.global" in code["ptx"]
    assert kernel["counters"], note(verdict, "counters_unmeasured")
    assert kernel["counters"]["load_sectors"]["needed"] >= 4 * 16 * 48 * 4 / 32


def test_copies_are_listed_and_each_kernel_has_its_own_counters(judge, profile, gpu):
    problem = judge.problem("return x.exp().sum(1)", "torch.randn(4096, 1024)")
    candidate = judge.candidate("return x.clone().exp().sum(1).cpu().cuda()")
    work = profile(problem, candidate, device=gpu).profile["candidate"]["work"]
    copies = {one["name"] for one in work if one["kind"] == "copy"}
    assert copies == {"copy on the device", "copy to the host", "copy from the host"}
    stores = {
        "reduce" in one["name"]: one["counters"]["store_sectors"]["moved"]
        for one in work
        if one["launch"]
    }
    assert stores[False] == 4096 * 1024 * 4 / 32
    assert stores[True] <= 4096


def test_a_graph_is_profiled_and_only_the_graph_may_lack_counters(judge, profile, gpu):
    candidate = judge.candidate(
        """
        if self.graph is None:
            self.x, self.graph = x.clone(), torch.cuda.CUDAGraph()
            vrank.mean(self.x)
            with torch.cuda.graph(self.graph):
                self.out = vrank.mean(self.x)
        self.x.copy_(x)
        self.graph.replay()
        return self.out.clone()
        """,
        init="self.graph = None",
    )
    verdict = profile(judge.fixed, candidate, device=gpu, timeout=10)
    (kernel,) = (one for one in verdict.profile["candidate"]["work"] if one["launch"])
    assert verdict.accepted
    if not kernel["counters"]:
        assert "not read" in note(verdict, "counters_unmeasured")
        plain = profile(judge.fixed, judge.examples / "mean_vrank.py", device=gpu)
        (kernel,) = plain.profile["candidate"]["work"]
    assert kernel["counters"]["load_sectors"]["needed"] >= 4 * 16 * 48 * 4 / 32
