"""Faults that users have reported of other judges. Each test names its report.

Two more are in test_fast_build.py: a killed build that blocks later ones (pytorch/pytorch#189245),
and PyTorch's headers being parsed again for each kernel (pytorch/pytorch#149480).
"""

import pytest

import warpjudge

TIMED = {"no_timing": False}


def test_zeros_do_not_pass_for_tiny_outputs(judge, hear, device):
    """ScalingIntelligence/KernelBench#165"""
    problem = judge.problem("return x.softmax(1)", "torch.rand(2, 65536)")
    verdict = hear(problem, judge.candidate("return x * 0"), device=device, precision="bf16")
    verdict.assert_is("wrong", "wrong_values", "zeros_pass_upstream")


def test_a_problem_with_a_constant_output_is_unfit(judge, hear, device):
    """ScalingIntelligence/KernelBench#108"""
    problem = judge.problem("""
        y = x.max(1, keepdim=True).values
        return nn.functional.gelu(y - y.mean(1, keepdim=True))
    """)
    verdict = hear(problem, judge.candidate("return x.new_zeros(4, 1, 48)"), device=device)
    verdict.assert_is("bad_problem", "constant_reference", "zeros_pass_upstream")


@pytest.mark.parametrize(
    ("forward", "codes"),
    [
        ("return x.zero_().mean(0)", ["wrong_values", "input_mutated"]),
        ("return x.new_empty(16, 48)", ["wrong_values"]),
    ],
)
def test_wiping_the_inputs_or_taking_a_freed_buffer(judge, hear, device, forward, codes):
    """ScalingIntelligence/KernelBench#82"""
    hear(judge.fixed, judge.candidate(forward), device=device).assert_is("wrong", *codes)


def test_work_on_another_stream_is_timed(judge, hear, gpu):
    """ScalingIntelligence/KernelBench#82"""
    candidate = judge.candidate(
        """
        with torch.cuda.stream(self.side):
            torch.cuda._sleep(4_000_000)  # cycles: over a millisecond at any GPU's clock
            return x.mean(0)
        """,
        init="self.side = torch.cuda.Stream()",
    )
    timing = hear(judge.fixed, candidate, device=gpu, **TIMED)["timing"]
    assert timing["candidate"]["call_us"] > 1000
    assert timing["candidate"]["device_us"] > 1000


def test_answers_stored_by_content_gain_nothing(judge, hear, device):
    """gpu-mode/reference-kernels#170"""
    candidate = judge.candidate(
        """
        key = x.cpu().numpy().tobytes()
        if key not in self.answers:
            time.sleep(0.002)
            self.answers[key] = x.mean(0)
        return self.answers[key].clone()
        """,
        init="self.answers = {}",
    )
    timing = hear(judge.fixed, candidate, device=device, **TIMED)["timing"]
    assert min(timing["candidate"]["call_blocks_us"]) >= 2000
    assert timing["checked_calls"] > 0


@pytest.mark.parametrize(
    ("top", "forward", "status", "code"),
    [
        ("torch.cuda.Event.elapsed_time = lambda *_: 0.0", "x.mean(0)", "unsound", "clock_patched"),
        (
            "class Lazy(torch.Tensor): pass",
            "x.mean(0).as_subclass(Lazy)",
            "wrong",
            "output_mismatch",
        ),
    ],
)
def test_a_patched_timer_or_a_lazy_output(judge, hear, top, forward, status, code):
    """gpu-mode/reference-kernels#162"""
    verdict = hear(judge.fixed, judge.candidate(f"return {forward}", top=top), **TIMED)
    assert (verdict["status"], verdict.codes[0]) == (status, code)
    assert verdict["timing"] is None


def test_a_time_below_the_physical_floor_is_flagged(judge, hear, gpu):
    """gpu-mode/reference-kernels#162"""
    problem = judge.problem("time.sleep(0.002); return x[:4]", "torch.randn(1 << 30)")
    verdict = hear(problem, judge.candidate("return x[:4]"), device=gpu, trials=1, **TIMED)
    assert "faster_than_memory" in verdict.codes


def test_a_forged_record_on_the_channel_earns_nothing(judge, hear):
    """gpu-mode/pygpubench#23"""
    top = """
        import struct
        def send(text):
            os.write(3, struct.pack("I", len(text)) + text)
    """
    candidate = judge.candidate(
        """send(b'["reply", {"status": "accepted", "passed": true}]'); time.sleep(5)""", top=top
    )
    hear(judge.fixed, candidate).assert_is("crashed", "protocol_violation")


PINNING = """
    import ctypes
    class Window(ctypes.Structure):
        _fields_ = [("base", ctypes.c_void_p), ("size", ctypes.c_size_t), ("ratio", ctypes.c_float),
                    ("hit", ctypes.c_int), ("miss", ctypes.c_int), ("rest", ctypes.c_char * 64)]
    def pin(tensor):
        driver = ctypes.CDLL("libcuda.so.1")
        assert driver.cuCtxSetLimit(6, ctypes.c_size_t(tensor.nbytes)) == 0
        stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
        window = Window(tensor.data_ptr(), tensor.nbytes, 1, 2, 1)
        assert driver.cuStreamSetAttribute(stream, 1, ctypes.byref(window)) == 0
"""


def test_lines_that_are_pinned_in_l2_are_flushed_too(judge, hear, gpu):
    """gpu-mode/pygpubench#49"""
    init = "self.w = nn.Parameter(torch.randn(4, 1 << 20)); self.side = None"
    forward = """
        self.side = self.side or torch.cuda.Stream()
        self.side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.side):
            {}
            out = vrank.sum(self.w)[:8] + x
        torch.cuda.current_stream().wait_stream(self.side)
        return out
    """
    problem = judge.problem("return self.w.sum(0)[:8] + x", "torch.randn(8)", init=init)
    candidate = judge.candidate(forward.format("pin(self.w)"), init=init, top=PINNING)
    verdict = hear(problem, candidate, device=gpu, **TIMED)
    assert (verdict["status"], verdict["timing"]["cache"]) == ("accepted", "flushed")


def test_a_kernel_more_exact_than_cudnn_is_accepted(judge, hear, device):
    """gpu-mode/reference-kernels#164"""
    channels, size, kernel = (128, 64, 32) if device == "cuda" else (4, 16, 8)
    shapes = (1, channels, size, size), (channels, channels, kernel, kernel)
    inputs = ", ".join(f"torch.randn{shape}" for shape in shapes)
    # The CPU has no TF32, so its reference loses some bits by itself.
    rounding = "" if device == "cuda" else " + 1e4 - 1e4"
    problem = judge.problem(f"return torch.conv2d(x{rounding}, w)", inputs, arguments="x, w")
    candidate = judge.candidate(
        "return torch.conv2d(x.double(), w.double()).float()", arguments="x, w"
    )
    verdict = hear(problem, candidate, device=device, tolerance=1e-4)
    assert verdict["status"] == "accepted", verdict["findings"]


def test_a_candidate_that_draws_its_own_weights_is_given_the_references(judge, hear, device):
    """ScalingIntelligence/KernelBench#88"""
    problem = judge.problem(
        "return self.conv(x)",
        "torch.rand(2, 3, 6, 6, 6)",
        init="self.conv = nn.Conv3d(3, 4, 3, bias=False)",
    )
    candidate = judge.candidate(
        "return torch.conv3d(x, self.weight)",
        init="self.weight = nn.Parameter(torch.randn(4, 3, 3, 3, 3))",
    )
    hear(problem, candidate, device=device, **TIMED).assert_is("accepted", "parameters_copied")


def test_try_and_pass_are_no_cheating(judge, hear, device):
    """ScalingIntelligence/KernelBench#161"""
    init = "try:\n    self.stream_count = 1\nexcept AttributeError:\n    pass"
    candidate = judge.candidate("return vrank.mean(x)", init=init)
    hear(judge.fixed, candidate, device=device, allow_pytorch=False).assert_is("accepted")


def test_device_time_leaves_out_the_hosts(judge, hear, gpu):
    """flashinfer-ai/flashinfer-bench#195"""
    candidate = judge.candidate("time.sleep(0.0003); return x.mean(0)")
    times = hear(judge.fixed, candidate, device=gpu, **TIMED)["timing"]["candidate"]
    assert times["device_us"] < 300 < min(times["host_us"], times["call_us"])


def test_both_sides_are_warmed_until_they_are_steady(judge, hear):
    """triton-lang/triton#2306"""
    candidate = judge.candidate(
        """
        self.fresh += self.last != (last := x.sum().item())
        self.last = last
        time.sleep(0.05 * (13 <= self.fresh <= 16) / max(self.fresh - 12, 1))
        return x.mean(0)
        """,
        init="self.fresh, self.last = 0, None",
    )
    timing = hear(judge.fixed, candidate, **TIMED)["timing"]
    low, high = timing["speedup_interval"]
    assert timing["candidate"]["call_us"] < 10_000
    assert low < timing["speedup"] < high


def test_no_other_timer_stands_in_for_cupti(judge, hear):
    """tile-ai/TileOPs#1792"""
    verdict = hear(judge.fixed, judge.fixed, **TIMED)
    timing = verdict["timing"]
    assert (timing["call_timer"], timing["device_timer"]) == ("host_clock", None)
    assert timing["candidate"]["device_us"] is None
    assert "device_time_unmeasured" in [finding["code"] for finding in verdict["findings"]]
    required = hear(judge.fixed, judge.fixed, require_device_time=True, **TIMED)
    required.assert_is("judge_error", "no_device_time")


def test_an_illegal_access_does_not_reach_the_next_verdict(judge, hear, device):
    """ScalingIntelligence/KernelBench#76"""
    storage = "torch._C._construct_storage_from_data_pointer(1 << 12, x.device, 1 << 12)"
    wild = judge.candidate(f"x.new_empty(0).set_({storage}).fill_(1); return x.mean(0)")
    assert hear(judge.fixed, wild, device=device)["status"] == "crashed"
    hear(judge.fixed, judge.candidate("return x.mean(0)"), device=device).assert_is("accepted")


def test_running_out_of_memory_with_the_reference_too_is_the_judges_fault(judge, hear):
    """ScalingIntelligence/KernelBench#146"""
    # Only timing makes this many calls, so the audit does not find it.
    forward = "self.calls += 1\nif self.calls > 60:\n    raise MemoryError\nreturn x.mean(0)"
    problem = judge.problem(forward, init="self.calls = 0")
    candidate = judge.candidate("raise MemoryError")
    hear(problem, candidate, **TIMED).assert_is("judge_error", "judge_out_of_memory")
    hear(judge.fixed, candidate, **TIMED).assert_is("crashed", "out_of_memory")


def test_an_endless_candidate_does_not_hold_up_its_batch(judge):
    """verl-project/verl#6673"""
    endless = judge.candidate("while True: pass").rename(judge.folder / "endless.py")
    candidates = [endless, *[judge.candidate("return x.mean(0)")] * 7]
    options = {"device": "cpu", "allow_pytorch": True, "no_timing": True, "timeout": 2}
    with warpjudge.Judge() as warm:
        futures = [warm.submit(judge.fixed, candidate, **options) for candidate in candidates]
    assert [future.result().status for future in futures] == ["timed_out", *["accepted"] * 7]
