"""`--backward`: the gradients of inputs and parameters."""

import subprocess
import sys

import pytest

PROBLEM = """
import torch
from torch import nn

class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(96, dtype=DTYPE))
        self.bias = nn.Parameter(torch.zeros(96, dtype=DTYPE))

    def forward(self, x):
        normal = x * torch.rsqrt(x.square().mean(-1, keepdim=True) + 1e-5)
        return nn.functional.silu(normal * self.weight + self.bias)

def get_inputs():
    return [torch.randn(40, 96, dtype=DTYPE)]

def get_init_inputs():
    return []
"""

KERNEL = """
class Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight, bias):
        ctx.save_for_backward(x, weight, bias)
        r = torch.rsqrt(x.float().square().mean(-1, keepdim=True) + 1e-5)
        z = x * r * weight + bias
        return (z * z.sigmoid()).to(x.dtype)

    @staticmethod
    def backward(ctx, upstream):
        x, weight, bias = (saved.float() for saved in ctx.saved_tensors)
        r = torch.rsqrt(x.square().mean(-1, keepdim=True) + 1e-5)
        z = x * r * weight + bias
        dz = upstream * z.sigmoid() * (1 + z * (1 - z.sigmoid()))
        dn = dz * weight
        dx = r * (dn - x * r * r * (dn * x).mean(-1, keepdim=True))
        return dx, (dz * x * r).sum(0), dz.sum(0)

class ModelNew(nn.Module):
    def __init__(self):
        super().__init__()
        self.beta = nn.Parameter(torch.zeros(96, dtype=DTYPE))
        self.gamma = nn.Parameter(torch.ones(96, dtype=DTYPE))

    def forward(self, x):
        return Fused.apply(x, self.gamma, self.beta)
"""


def files(judge, old="", new="", dtype="float32"):
    assert old in KERNEL
    problem = PROBLEM.replace("\nclass", f"DTYPE = torch.{dtype}\nclass", 1)
    return judge.file("problem.py", problem), judge.file("candidate.py", KERNEL.replace(old, new))


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_right_gradients_are_accepted_and_the_passes_timed_apart(hear, judge, device, dtype):
    verdict = hear(*files(judge, dtype=dtype), backward=True, no_timing=False, device=device)
    assert verdict.accepted, verdict["findings"]
    assert verdict["backward"]
    timing = verdict["timing"]
    whole_us = timing["candidate"][f"{timing['timer']}_us"]
    assert set(timing["passes"]) == {"forward", "backward"}
    assert all(0 < one["candidate_us"] < 2 * whole_us for one in timing["passes"].values())


@pytest.mark.parametrize(
    ("old", "new", "place"),
    [
        ("return dx,", "return 0 * dx,", "inputs[0].grad["),
        ("(dn - x * r * r * (dn * x).mean(-1, keepdim=True))", "dn", "inputs[0].grad["),
        ("dz = upstream *", "dz =", ".grad["),
        ("dn = dz * weight", "dn = dz", "inputs[0].grad["),  # as the weight starts at 1
        ("(dz * x * r).sum(0)", "(dz * x * r)[:32].sum(0)", "self.weight.grad["),
        (", dz.sum(0)", ", None", "self.bias.grad["),
        ("Fused.apply(x, self.gamma, self.beta)", "Fused.apply(x, self.gamma, self.beta).detach()",
         "inputs[0].grad is None"),
    ],
)  # fmt: skip
def test_a_fault_that_only_a_gradient_shows_is_found(hear, judge, old, new, place):
    verdict = hear(*files(judge, old, new), backward=True)
    assert verdict["status"] == "wrong"
    assert verdict.error["message"].startswith("With gradients: ")
    assert place in verdict.error["message"]


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        (
            "ctx.save_for_backward(x, weight, bias)",
            "ctx.save_for_backward(vars(torch).setdefault('room', x.clone()).data.copy_(x), "
            "weight, bias)",
            "saved_state_shared",
        ),
        ("dz = upstream *", "dz = upstream.as_strided(z.shape, z.stride()) *",
         "gradient_strides_ignored"),
    ],
)  # fmt: skip
def test_a_backward_pass_must_work_as_a_model_calls_it(hear, judge, device, old, new, code):
    verdict = hear(*files(judge, old, new), backward=True, device=device)
    assert (verdict["status"], verdict.error["code"]) == ("wrong", code)


def test_an_outputs_gradient_has_its_own_name(hear, judge):
    verdict = hear(*files(judge, "return dx,", "upstream.zero_(); return dx,"), backward=True)
    assert "it changed output.grad, which" in verdict.error["message"]


def test_a_backward_pass_that_was_not_judged_is_named(hear, judge):
    verdict = hear(*files(judge, "return dx,", "return 0 * dx,"))
    verdict.assert_is("accepted", "backward_unjudged")


def test_the_pass_without_autograd_is_judged_too(hear, judge):
    broken = "return Fused.apply(x, self.gamma, self.beta) * torch.is_grad_enabled()"
    verdict = hear(
        *files(judge, "return Fused.apply(x, self.gamma, self.beta)", broken), backward=True
    )
    assert verdict.error["message"].startswith("In trial 1")


def test_only_marked_inputs_are_differentiated(hear, judge):
    inputs = "0.5 * torch.randn(8, 32, requires_grad=True), torch.randn(32)"
    problem = judge.problem("return x * table", inputs, arguments="x, table")
    candidate = judge.candidate("return x * table.detach()", arguments="x, table")
    assert hear(problem, candidate, backward=True).accepted


def test_a_problem_without_gradients_cannot_judge_them(hear, judge):
    problem = judge.problem("return x.argmax(-1)")
    verdict = hear(problem, problem, backward=True)
    assert verdict["status"] == "bad_problem"
    assert "no output of the reference has a gradient" in verdict.error["message"]


def test_a_wrong_gradient_replays(hear, judge):
    problem, wrong = files(judge, ", dz.sum(0)", ", dz.mean(0)")
    hear(problem, wrong, backward=True, save_failure=judge.folder / "case")
    replay = [sys.executable, judge.folder / "case/replay.py"]
    assert "self.bias.grad[" in subprocess.run(replay, capture_output=True, text=True).stdout


@pytest.mark.parametrize(
    ("chances", "status"),
    [("p", "accepted"), ("p * 1.1", "wrong"), ("p * (torch.arange(p.shape[1]) < 31744)", "wrong")],
)
def test_the_small_elements_of_a_loss_gradient_count(hear, judge, chances, status):
    top = f"""
    class Loss(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, labels):
            ctx.save_for_backward(x, labels)
            return nn.functional.cross_entropy(x.float(), labels, reduction="none")

        @staticmethod
        def backward(ctx, upstream):
            x, labels = ctx.saved_tensors
            p = x.float().softmax(1)
            return upstream[:, None] * ({chances} - nn.functional.one_hot(labels, 32000)), None
    """
    problem = judge.problem(
        "return nn.functional.cross_entropy(x.float(), labels, reduction='none')",
        "torch.randn(3, 32000).bfloat16(), torch.randint(32000, (3,))",
        arguments="x, labels",
    )
    candidate = judge.candidate("return Loss.apply(x, labels)", arguments="x, labels", top=top)
    verdict = hear(problem, candidate, backward=True)
    assert verdict["status"] == status
    assert "problem_is_ill_conditioned" not in verdict.codes


@pytest.mark.parametrize(("mask", "status"), [("kept", "accepted"), ("draw()", "wrong")])
def test_a_backward_pass_must_use_the_mask_of_its_forward_pass(hear, judge, device, mask, status):
    init = "self.linear = nn.Linear(12, 20)"
    problem = judge.problem(
        "return torch.dropout(self.linear(x), 0.3, True)", "torch.randn(9, 12)", init=init
    )
    forward = f"""
        y = self.linear(x)
        draw = lambda: (torch.rand_like(y) < 0.7).flip(0) / 0.7
        kept = draw()
        return (y * kept).detach() + (y - y.detach()) * {mask}
    """
    verdict = hear(problem, judge.candidate(forward, init=init), backward=True, device=device)
    assert verdict["status"] == status, verdict["findings"]
    assert verdict.accepted or "backward pass drew other numbers" in verdict.error["message"]


def test_other_random_numbers_before_a_norm_need_no_exact_gradient(hear, judge):
    norm = "return y * torch.rsqrt(y.square().mean(-1, keepdim=True) + 1e-5)"
    problem = judge.problem(f"y = torch.dropout(x, 0.3, True); {norm}", "torch.randn(9, 12)")
    forward = f"""
        y = x * (torch.rand_like(x) < 0.7).flip(0) / 0.7
        if y.requires_grad:
            y.register_hook(lambda gradient: gradient * (1 + 4e-6 * torch.cos(1e4 * gradient)))
        {norm}
    """
    assert hear(problem, judge.candidate(forward), backward=True).accepted


def test_a_gradient_without_memory_is_zeros(hear, judge):
    problem = judge.problem(
        "return x * y.sgn() + x.sgn()", "torch.randn(9), torch.randn(9)", arguments="x, y"
    )
    candidate = judge.candidate("return x.sgn() + y.sgn() * x", arguments="x, y")
    assert hear(problem, candidate, backward=True).accepted
