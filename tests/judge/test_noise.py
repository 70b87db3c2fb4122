"""The bound: what rounding can cause passes, in each dtype and at each step, and nothing more."""

import re

import pytest

LOGITS = "torch.randn(256, 2000).bfloat16(), torch.randint(0, 2000, (256,))"
CROSS_ENTROPY = "return torch.nn.functional.cross_entropy(x, y)"
PICKED = "x.float().gather(1, y[:, None])[:, 0]"
QUANTISE = """
    scale = x.abs().amax(-1, keepdim=True).clamp(min=1e-8) / 127
    return {}
"""
ROUTE = """
    scores = ({}).softmax(-1)
    weights, experts = scores.topk({})
    return (weights[..., None] * self.table[experts]).sum(1).to(x.dtype)
"""
RMS_NORM = "return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)"


def judged(judge, hear, reference, forward, inputs, seed=1, **shared):
    problem = judge.problem(reference, inputs, **shared)
    return hear(problem, judge.candidate(forward, **shared), seed=seed)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float16"])
def test_a_norm_may_round_otherwise_but_not_count_otherwise(judge, hear, dtype, device):
    problem = judge.problem(RMS_NORM, f"torch.randn(48, 250).to(torch.{dtype})")

    def norm(squares="w.square().sum(-1, keepdim=True)", count=250, eps=1e-6):
        forward = f"w = x.float()\nreturn (w / ({squares} / {count} + {eps}).sqrt()).to(x.dtype)"
        return hear(problem, judge.candidate(forward), device=device)

    assert norm().accepted
    assert not norm(eps=1e-5).accepted
    assert not norm(squares="w[:, :-1].square().sum(-1, keepdim=True)").accepted
    padded = norm(count=258)
    assert re.search(r"1\.01[5-7] times the reference's", padded.error["message"])
    assert "count" in padded.error["fix"]


@pytest.mark.parametrize(
    ("forward", "is_right"),
    [
        (f"(x.float().logsumexp(1) - {PICKED}).mean().bfloat16()", True),
        (f"(x[:, :1800].float().logsumexp(1) - {PICKED}).mean().bfloat16()", False),
        ("x.float().logsumexp(1).mean().bfloat16()", False),
        (f"(x.float().exp().sum(1).log() - {PICKED}).mean().bfloat16()", False),
    ],
)
def test_a_mean_does_not_hide_a_fault_in_a_narrow_loss(judge, hear, forward, is_right):
    verdict = judged(judge, hear, CROSS_ENTROPY, f"return {forward}", LOGITS, arguments="x, y")
    assert verdict["status"] == ("accepted" if is_right else "wrong"), verdict["findings"]


@pytest.mark.parametrize(
    ("reference", "forward", "is_right"),
    [
        ("(x / scale).round().char()", "(x * (1 / scale)).round().char()", True),
        ("(x / scale).round().char()", "(x / scale).char()", False),
        ("(x / scale).round() * scale", "(x * (1 / scale)).round() * scale", True),
        ("(x / scale).round() * scale", "x.clone()", False),
        ("(x / scale).to(torch.float8_e4m3fn)", "(x * (1 / scale)).to(torch.float8_e4m3fn)", True),
        (
            "(x / scale).to(torch.float8_e4m3fn)",
            "(x / scale * 1.02).to(torch.float8_e4m3fn)",
            False,
        ),
    ],
)
def test_a_quantiser_may_differ_only_at_its_steps(
    judge, hear, reference, forward, is_right, device
):
    problem = judge.problem(QUANTISE.format(reference), "torch.randn(256, 1024)")
    verdict = hear(problem, judge.candidate(QUANTISE.format(forward)), device=device)
    assert verdict["status"] == ("accepted" if is_right else "wrong"), verdict["findings"]


@pytest.mark.parametrize(("experts", "status"), [(2, "accepted"), (1, "wrong")])
def test_routing_may_break_near_ties_otherwise(judge, hear, experts, status):
    init = """
        self.router = nn.Linear(64, 16, bias=False).bfloat16()
        self.table = nn.Parameter(torch.randn(16, 32).bfloat16())
    """
    wide = ROUTE.format("x.float() @ self.router.weight.float().T", experts)
    inputs = "torch.randn(512, 64).bfloat16()"
    verdict = judged(judge, hear, ROUTE.format("self.router(x)", 2), wide, inputs, init=init)
    assert verdict["status"] == status, verdict["findings"]


@pytest.mark.parametrize(
    ("frequencies", "status"),
    [("(steps * -math.log(10000)).exp()", "accepted"), ("(10000**-steps).half()", "wrong")],
)
def test_a_position_does_not_multiply_the_noise_of_an_angle(judge, hear, frequencies, status):
    forward = """
        import math
        steps = torch.arange(32) / 32
        return (x * (n * {}).cos()).bfloat16()
    """
    inputs = "torch.randn(64, 32).bfloat16(), torch.randint(0, 2048, (64, 1))"
    verdict = judged(
        judge,
        hear,
        forward.format("10000**-steps"),
        forward.format(frequencies),
        inputs,
        arguments="x, n",
    )
    assert verdict["status"] == status, verdict["findings"]


def test_an_exact_tie_must_be_rounded_as_the_reference_does(judge, hear):
    inputs = "torch.randint(-2000, 2000, (64, 64))"
    verdict = judged(judge, hear, "return (x / 16).round().long()", "return (x + 8) >> 4", inputs)
    assert "too high by one" in verdict.error["message"]


@pytest.mark.parametrize(
    ("reference", "forward", "cause"),
    [
        ("x.relu()", "x + 0", "ReLU"),
        ("(x * 90).round().clamp(-128, 127).char()", "(x * 90).round().int().char()", "clamp"),
        (
            "x / (x.square().mean(-1, True) + 1e-6).sqrt()",
            "x / x.square().mean(-1, True).sqrt()",
            "epsilon",
        ),
    ],
)
def test_the_fix_names_what_is_missing(judge, hear, reference, forward, cause):
    verdict = judged(judge, hear, f"return {reference}", f"return {forward}", "torch.randn(64, 48)")
    assert cause in verdict.error["fix"]


def test_dtypes_stay_as_they_are_declared_unless_a_precision_is_given(judge, hear):
    shared = {"arguments": "x, q", "init": "self.w = nn.Parameter(torch.randn(48))"}
    forward = "return (x * self.w + q.float()).to(x.dtype)"
    inputs = "torch.randn(8, 48).bfloat16(), torch.randn(8, 48).to(torch.float8_e5m2)"
    problem = judge.problem(forward, inputs, **shared)
    strict = "assert [t.itemsize for t in (x, q, self.w)] == [2, 1, 4]\n"
    candidate = judge.candidate(strict + forward, **shared)
    assert hear(problem, candidate).accepted
    assert hear(problem, candidate, precision="fp32").error["code"] == "exception"


@pytest.mark.parametrize(
    ("init", "forward"),
    [
        ("pass", "x * 10000 ** -(torch.arange(48, device=x.device) / 48)"),
        ("self.w = nn.Parameter(torch.randn(48, dtype=torch.cfloat))", "(x * self.w).abs()"),
        ("self.rnn = nn.LSTM(48, 32, 2).half()", "self.rnn(x.half())[0]"),
    ],
    ids=["tensor_exponent", "complex_weight", "recurrent"],
)
def test_the_noise_of_less_usual_operators_is_measured(judge, hear, device, init, forward):
    problem = judge.problem(f"return {forward}", init=init)
    verdict = hear(problem, judge.candidate(f"return {forward}", init=init), device=device)
    verdict.assert_is("accepted")
    assert verdict["correctness"]["max_abs_error"] == 0


def test_a_reference_that_goes_through_numpy_gets_a_fixed_bound(judge, hear):
    problem = judge.problem("return torch.from_numpy(x.numpy().cumsum(1))")
    verdict = hear(problem, judge.candidate("return x.cumsum(1)"))
    verdict.assert_is("accepted", "noise_unmeasured")


def test_a_reference_may_work_in_place(judge, hear):
    shared = {"inputs": "torch.randn(8, 48), torch.zeros(8, 48)", "arguments": "x, out"}
    assert judged(judge, hear, "out.copy_(2 * x)", "torch.add(x, x, out=out)", **shared).accepted
    judged(judge, hear, "out.copy_(2 * x)", "out.copy_(x)", **shared).assert_is(
        "wrong", "wrong_values"
    )


@pytest.mark.parametrize(
    ("reference", "free", "wrong"),
    [
        (
            "y = torch.empty(8, 64)\ny[:, :48] = 2 * x\nreturn y",
            "return torch.nn.functional.pad(2 * x, (0, 16), value=7)",
            "return torch.nn.functional.pad(2 * x[:, :47], (0, 17))",
        ),
        (
            "return torch.linalg.eigh(x @ x.T)[1]",
            "return -torch.linalg.eigh(x @ x.T)[1]",
            "return torch.linalg.eigh(x @ x.T)[1].flip(1)",
        ),
        (
            "return torch.linalg.svd(x)",
            "v, s, u = torch.linalg.svd(x.T)\nreturn u.T, s, v.T",
            "u, s, v = torch.linalg.svd(x)\nreturn u, s, -v",
        ),
        (
            "return x.topk(5, sorted=False)",
            "return tuple(part.flip(1) for part in x.topk(5))",
            "return tuple(part[:, 1:] for part in x.topk(6))",
        ),
    ],
)
def test_what_the_reference_leaves_open_is_free(judge, hear, reference, free, wrong):
    verdict = judged(judge, hear, reference, free, "torch.randn(8, 48)")
    assert verdict.accepted, verdict["findings"]
    assert judged(judge, hear, reference, wrong, "torch.randn(8, 48)")["status"] == "wrong"


def test_a_rejection_names_an_idle_input_and_draws_the_errors(judge):
    shared = {"arguments": "x, y"}
    problem = judge.problem(
        "return x + y * (torch.arange(48) >= 40)",
        "torch.randn(8, 48), torch.randn(8, 48)",
        **shared,
    )
    options = ["--allow-pytorch", "--save-failure", "case"]
    verdict = judge.check(problem, judge.candidate("return x + 0", **shared), *options)
    assert "Only the last are wrong: columns 40 to 47." in verdict.error["message"]
    assert "inputs[1] have no effect" in verdict.error["message"]
    assert verdict["correctness"]["error_map"]["cells"] == ["." * 40 + "#" * 8] * 8
    assert (judge.folder / "case/errors.svg").read_text().count("z") > 8


def test_two_weights_that_are_not_normalised_are_named_as_a_factor_for_each_row(judge, hear):
    weights = "x.softmax(1).topk(2).values"
    problem = judge.problem(f"w = {weights}; return w / w.sum(1, True)", "torch.randn(96, 16)")
    verdict = hear(problem, judge.candidate(f"return {weights}"), seed=7)
    assert "Each row is off by a factor of its own." in verdict.error["message"]
