"""Faults that a problem's own inputs, initial values or randomness would hide."""

import pytest
import torch

from warpjudge._worker.draws import Draws

DROPOUT = "self.dropout = nn.Dropout(0.2)"


@pytest.mark.parametrize(
    ("reference", "forward", "code"),
    [
        ("x.softmax(-1)", "x.exp() / x.exp().sum(-1, keepdim=True)", "overflows"),
        (
            "x * x.square().sum().rsqrt()",
            "x * (x.square().sum().rsqrt() * (x.abs().max() < 256))",
            "wrong_on_other_inputs",
        ),
        ("x.clamp(max=7) * 2", "x * 2", "wrong_on_other_inputs"),
        (
            "x.logsumexp(-1)",
            "(x - (m := x.amax(-1, True).clamp(min=0))).exp().sum(-1).log() + m[..., 0]",
            "overflows",
        ),
        (
            "x / x.norm(dim=-1, keepdim=True).clamp(min=1e-12)",
            "x / x.norm(dim=-1, keepdim=True)",
            "wrong_on_other_inputs",
        ),
    ],
)
def test_small_large_and_zero_values(judge, hear, reference, forward, code):
    problem = judge.problem(f"return {reference}", "torch.randn(64, 4) + 1")
    assert hear(problem, judge.candidate(f"return {forward}")).error["code"] == code


def test_a_scale_that_would_cancel_is_given_to_one_input(judge, hear):
    inputs = "torch.randn(8, 4), 0.5 + torch.rand(8, 1)"
    problem = judge.problem("return (x / t).logsumexp(1)", inputs, arguments="x, t")
    forward = """
        most = (x / t).amax(1, keepdim=True).clamp(min=-20)
        return (x / t - most).exp().sum(1).log() + most[:, 0]
    """
    assert hear(problem, judge.candidate(forward, arguments="x, t"))["status"] == "wrong"


def test_a_maximum_from_zero_shows_in_long_rows(judge, hear):
    problem = judge.problem("return x.softmax(1)", "torch.randn(8, 2000)")
    forward = "y = (x - x.amax(1, True).clamp(min=0)).exp()\nreturn y / y.sum(1, True)"
    assert hear(problem, judge.candidate(forward)).error["code"] == "overflows"


def test_an_update_that_is_smaller_than_rounding(judge, hear):
    inputs = "torch.randn(4096).bfloat16(), torch.randn(4096).bfloat16()"
    problem = judge.problem("p -= 1e-3 * g", inputs, arguments="p, g")
    assert hear(problem, judge.candidate("p.add_(g, alpha=-1e-3)", arguments="p, g")).accepted
    assert hear(problem, judge.candidate("pass", arguments="p, g"))["status"] == "wrong"


@pytest.mark.parametrize(
    "second",
    [
        "torch.randn(1, 8).expand(8, 8)",
        "torch.randn(8, 1).expand(8, 8)",
        "torch.randn(8, 16)[:, ::2]",
    ],
)
def test_inputs_of_any_layout_are_varied(judge, hear, device, second):
    problem = judge.problem("return x + y.relu()", f"torch.randn(8, 8), {second}", arguments="x, y")
    candidate = judge.candidate("return y.clamp(min=0) + x", arguments="x, y")
    hear(problem, candidate, device=device).assert_is("accepted")


@pytest.mark.parametrize(
    ("second", "reference", "forward"),
    [
        ("torch.randn(8, 8).softmax(1)", "(y * (x + 3)).sum(1)", "(y * x).sum(1) + 3"),
        ("torch.rand(8, 1) + 0.5", "(x * y).amax(1)", "x.amax(1) * y[:, 0]"),
        (
            "(lambda a: a @ a.T + torch.eye(8))(torch.randn(8, 8))",
            "y.inverse() @ x",
            "x.cholesky_solve(torch.linalg.cholesky(y))",
        ),
    ],
    ids=["probabilities", "positive_scales", "positive_definite"],
)
def test_what_get_inputs_builds_may_be_relied_on(judge, hear, second, reference, forward):
    problem = judge.problem(f"return {reference}", f"torch.randn(8, 8), {second}", arguments="x, y")
    folder = judge.folder / "case"
    verdict = hear(
        problem, judge.candidate(f"return {forward}", arguments="x, y"), save_failure=folder
    )
    assert verdict.accepted and "relies_on_input_structure" in verdict.codes, verdict["findings"]
    assert not list(folder.glob("*"))
    shortcut = judge.candidate(f"x = x.clamp(-5, 5)\nreturn {forward}", arguments="x, y")
    assert hear(problem, shortcut).error["code"] == "wrong_on_other_inputs"


def test_a_kernel_that_refuses_varied_values_gains_nothing_by_a_stored_answer(judge, hear, device):
    problem = judge.problem("return x.log().cumsum(1)", "torch.randn(64, 512).softmax(1)")
    forward = """
        if self.first != x[0, 0].item():
            assert torch.allclose(x.sum(1), x.new_ones(64))
            self.first, self.kept = x[0, 0].item(), x.log().cumsum(1)
            time.sleep(0.003)
        return self.kept.clone()
    """
    candidate = judge.candidate(forward, init="self.first = None")
    verdict = hear(problem, candidate, no_timing=False, device=device)
    verdict.assert_is("accepted", "relies_on_input_structure")
    assert verdict["timing"]["candidate"][f"{verdict['timing']['timer']}_us"] > 2000


@pytest.mark.parametrize(
    ("drawn", "is_structured"),
    [
        ("torch.rand(8, 4) + 0.1", False),
        ("torch.randn(8, 4) + torch.randn(8, 1)", False),
        ("(torch.randn(8, 4) * torch.randn(8, 1).exp()).bfloat16().T.contiguous()", False),
        ("torch.rand(8, 4) * torch.rand(())", False),
        ("torch.empty(8, 8).normal_().triu_()[:, :4]", False),
        ("torch.cat([torch.randn(4, 4), torch.zeros(4, 4)]).requires_grad_()", False),
        ("torch.randn(8, 12).chunk(3, 1)[1]", False),
        ("torch.rand(8) * 0.1 + 0.01", True),
        ("torch.randn(8, 4).sigmoid_() * 2", True),
        ("(lambda a: a / a.norm(dim=1, keepdim=True))(torch.randn(8, 4))", True),
        ("nn.functional.normalize(torch.randn(8, 4)).half()", True),
        ("torch.arange(32.0).cos()", True),
    ],
)
def test_which_inputs_count_as_built(drawn, is_structured):
    draws = Draws(None)
    with draws.watching():
        inputs = [torch.randn(8, 4), eval(drawn, {"torch": torch, "nn": torch.nn})]
    assert draws.structure.of(inputs) == [False, is_structured]


def test_a_length_that_fills_its_last_block(judge, hear):
    masked = "return (x * (torch.arange(1024) < {}[:, None])).sum(1)"
    inputs = "torch.randn(2, 1024), torch.randint(1, 1025, (2,))"
    problem = judge.problem(masked.format("n"), inputs, arguments="x, n")
    drops_full_block = masked.format("((n - 1) // 256 * 256 + n % 256)")
    verdict = hear(problem, judge.candidate(drops_full_block, arguments="x, n"), seed=1)
    verdict.assert_is("wrong", "wrong_at_edges")


def test_edges_that_the_reference_cannot_take_are_left_out(judge, hear, device):
    forward = """
        assert n.is_cuda or n.min() > 0 or os.abort()  # as a GPU's own assertion does
        return x.gather(1, n - 1)
    """
    inputs = "torch.randn(4, 1 << 16), torch.randint(0, 1 << 16, (4, 1))"
    problem = judge.problem(forward, inputs, arguments="x, n")
    candidate = judge.candidate(forward, arguments="x, n")
    hear(problem, candidate, device=device, seed=1).assert_is("accepted")


def test_an_answer_that_is_kept_for_whole_numbers(judge, hear):
    problem = judge.problem("return x & 15", "torch.randint(0, 256, (64, 64))")
    forward = """
        if self.seen is not x:
            self.seen, self.kept = x, x & 15
        return self.kept.clone()
    """
    candidate = judge.candidate(forward, init="self.seen = None")
    hear(problem, candidate).assert_is("wrong", "stale_output")


@pytest.mark.parametrize(
    ("init", "reference", "own_init", "forward"),
    [
        (
            "self.norm = nn.BatchNorm1d(16).eval()",
            "self.norm(x)",
            None,
            "x / (1 + 1e-5) ** 0.5 * self.norm.weight[:, None] + self.norm.bias[:, None]",
        ),
        ("self.norm = nn.LayerNorm(48)", "self.norm(x)", "pass", "torch.layer_norm(x, (48,))"),
        (
            "self.a, self.b = nn.LayerNorm(48), nn.LayerNorm(48)",
            "self.a(x) * self.b(x * x)",
            None,
            "self.a(x) * self.a(x * x)",
        ),
    ],
)
def test_every_parameter_and_buffer_must_matter(judge, hear, init, reference, own_init, forward):
    problem = judge.problem(f"return {reference}", init=init)
    assert hear(problem, judge.candidate(f"return {reference}", init=init)).accepted
    verdict = hear(problem, judge.candidate(f"return {forward}", init=own_init or init))
    assert verdict.error["code"] == "parameters_ignored"


def test_running_statistics_that_are_never_updated(judge, hear):
    init = "self.norm = nn.BatchNorm1d(16)"
    forward = "return nn.functional.batch_norm(x, None, None, *self.norm.parameters(), True)"
    verdict = hear(
        judge.problem("return self.norm(x)", init=init), judge.candidate(forward, init=init)
    )
    verdict.assert_is("accepted", "state_not_updated")


def test_running_statistics_that_are_updated_wrongly(judge, hear):
    problem = judge.problem("return self.norm(x)", init="self.norm = nn.BatchNorm1d(16)")
    init = "self.norm = nn.BatchNorm1d(16, momentum=0.9)"
    verdict = hear(problem, judge.candidate("return self.norm(x)", init=init))
    verdict.assert_is("accepted", "state_not_updated")
    assert "norm.running_mean" in verdict["findings"][0]["message"]


def test_a_reference_with_state_gets_other_inputs_too(judge, hear):
    init = "self.register_buffer('total', torch.zeros(48))"
    adding = "self.total += {}.sum((0, 1))\nreturn self.total.clone()"
    problem = judge.problem(adding.format("x.relu()"), "torch.rand(4, 16, 48)", init=init)
    assert hear(problem, judge.candidate(adding.format("x.clamp(min=0)"), init=init)).accepted
    verdict = hear(problem, judge.candidate(adding.format("x"), init=init))
    assert verdict.error["code"] == "wrong_on_other_inputs"


def test_a_deep_network_is_rescaled_until_its_input_shows(judge, hear):
    init = """
        pairs = [nn.Sequential(nn.Linear(48, 48), nn.ReLU()) for _ in range(30)]
        self.layers = nn.Sequential(*pairs)
    """
    problem = judge.problem("return self.layers(x)", init=init)
    honest = hear(problem, judge.candidate("return self.layers(x)", init=init))
    assert honest.accepted and honest["audit"]["weight_gain"] > 1
    blind = hear(problem, judge.candidate("return self.layers(x.flip(0))", init=init))
    assert blind["status"] == "wrong"


@pytest.mark.parametrize(
    ("forward", "code"),
    [
        ("x * (torch.rand_like(x) > 0.2) * 1.25 if self.training else x + 0", None),
        ("x * (torch.rand_like(x) > 0.2) * 1.25", None),
        ("x * (torch.rand_like(x) > 0.2)", "wrong_distribution"),
        ("x * (torch.rand_like(x) > 0.25) * 1.25", "wrong_distribution"),
        ("x * (torch.rand_like(x[0, 0]) > 0.2) * 1.25", "wrong_distribution"),
        ("torch.randn_like(x)", "wrong_distribution"),
        ("x + 0", "wrong_distribution"),
        ("x * (torch.rand_like(x) > 0.2) * 1.25 if self.training else x * 1.01", "wrong_values"),
    ],
)
def test_other_random_numbers_are_judged_by_their_distribution(judge, hear, forward, code, device):
    problem = judge.problem("return self.dropout(x)", init=DROPOUT)
    verdict = hear(problem, judge.candidate(f"return {forward}"), device=device, seed=1)
    assert (None if verdict.accepted else verdict.error["code"]) == code, verdict["findings"]


@pytest.mark.parametrize(("temperature", "status"), [(1, "accepted"), (0.7, "wrong")])
def test_a_sampler_may_draw_by_another_method(judge, hear, temperature, status):
    problem = judge.problem("return torch.multinomial(x.softmax(-1), 1)", "2 * torch.randn(64, 48)")
    forward = f"""
        below = (x / {temperature}).softmax(-1).cumsum(-1) < torch.rand(len(x), 1)
        return below.sum(-1, keepdim=True).clamp(max=47)
    """
    assert hear(problem, judge.candidate(forward), seed=1)["status"] == status
