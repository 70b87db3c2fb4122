"""What counts as right, and what does not."""

import pytest

pytestmark = pytest.mark.usefixtures("warm")

ANY_CODE = "--allow-pytorch"


def test_one_wrong_element_is_located_in_a_nested_output(judge, device):
    problem = judge.problem("return x.sum(), {'mean': x.mean(0).t()}")
    candidate = judge.candidate("""
        mean = x.mean(0).t().contiguous()
        mean[7, 3] += 0.25
        return [x.sum(), {'mean': mean}]
    """)
    verdict = judge.check(problem, candidate, device=device)
    verdict.assert_is("wrong", "wrong_values")
    correctness = verdict["correctness"]
    assert (correctness["trials_passed"], correctness["wrong_elements"]) == (0, 6)
    assert correctness["max_abs_error"] == pytest.approx(0.25, rel=1e-4)
    assert correctness["mean_abs_error"] == pytest.approx(0.25 / 769, rel=1e-2)
    assert correctness["worst"]["output"] == "output[1]['mean']"
    assert correctness["worst"]["index"] == [7, 3]
    assert "output[1]['mean'][7, 3]" in verdict.error["message"]


@pytest.mark.parametrize("precision", ["declared", "bf16"])
def test_slices_and_broadcast_inputs_keep_their_strides(judge, hear, device, precision):
    inputs = "torch.randn(8, 96)[:, 32:64], torch.randn(32).expand(8, 32)"
    problem = judge.problem("return x * y", inputs, arguments="x, y")
    forward = "assert (x.stride(), y.stride()) == ((96, 1), (0, 1)); return x * y"
    candidate = judge.candidate(forward, arguments="x, y")
    hear(problem, candidate, device=device, precision=precision).assert_is("accepted")


def test_a_slow_kernel_that_is_wrong_gets_no_more_trials(judge, hear):
    verdict = hear(judge.fixed, judge.candidate("time.sleep(1.05); return x.sum(0)"))
    assert (verdict["status"], verdict["correctness"]["trials"]) == ("wrong", 2)


def test_every_kind_of_argument_and_result_crosses_unchanged(judge, device):
    arguments = "x, rows, mask, scale, options"
    inputs = (
        "torch.randn(8, 6).t(), torch.randint(6, (5,), dtype=torch.int32), "
        "torch.rand(6, 8).round(), 0.1, {'name': 'é', 3: [None, True, 2**70, (-float('inf'),)]}"
    )
    forward = """
        assert x.stride() == (1, 6) and rows.dtype == torch.int32 and scale == 0.1
        assert options == {'name': 'é', 3: [None, True, 2**70, (-float('inf'),)]}
        assert ((mask == 0) | (mask == 1)).all()
        spectrum = torch.view_as_complex(x.reshape(24, 2)).conj()
        return x[rows] * scale, x > 0, x.max(1), x.log(), spectrum, x[:0], x.sum().item(), None
    """
    problem = judge.problem(forward, inputs, arguments=arguments)
    candidate = judge.candidate(forward, arguments=arguments)
    verdict = judge.check(problem, candidate, ANY_CODE, device=device)
    verdict.assert_is("accepted", "beyond_upstream_tolerance")


def test_both_models_get_the_same_parameters_and_random_numbers(judge, device):
    forward = "return nn.functional.dropout(self.norm(self.{}(x)), 0.5)"
    init = "self.{} = nn.Linear(48, 8); self.norm = nn.BatchNorm1d(16)"
    problem = judge.problem(forward.format("linear"), init=init.format("linear"))
    candidate = judge.candidate(forward.format("renamed"), init=init.format("renamed"))
    verdict = judge.check(problem, candidate, ANY_CODE, "--precision", "bf16", device=device)
    verdict.assert_is("accepted", "problem_is_random")
    assert verdict["timing"]["checked_calls"] > 0


def test_another_random_stream_is_not_called_wrong(judge):
    problem = judge.problem("return x + torch.rand_like(x)")
    candidate = judge.candidate("return x + torch.rand_like(x).flip(0)")
    verdict = judge.check(problem, candidate, ANY_CODE)
    assert verdict.accepted and "judged_by_distribution" in [f["code"] for f in verdict["findings"]]


def test_random_numbers_that_hardly_reach_the_output_excuse_no_mismatch(judge):
    problem = judge.problem("return x + 1e-5 * torch.rand_like(x)")
    candidate = judge.candidate("return 1.1 * x + 1e-5 * torch.rand_like(x)")
    judge.check(problem, candidate).assert_is("wrong", "wrong_distribution", "problem_is_random")


def test_a_stateful_reference_that_reuses_its_output_may_be_copied(judge):
    init = "self.register_buffer('total', torch.zeros(16, 48))"
    problem = judge.problem("return self.total.add_(x.mean(0))", init=init)
    candidate = judge.candidate("return self.total.add_(vrank.mean(x))", init=init)
    judge.check(problem, candidate).assert_is(
        "accepted", "problem_keeps_state", "timed_outputs_unverified"
    )


def test_a_candidate_more_exact_than_the_reference_is_accepted(judge, device):
    problem = judge.problem("return (x + 1e5) - 1e5")
    verdict = judge.check(problem, judge.candidate("return x.clone()"), ANY_CODE, device=device)
    verdict.assert_is("accepted", "problem_is_ill_conditioned", "beyond_upstream_tolerance")


def test_a_long_ring_of_output_buffers_is_found(judge, device):
    candidate = judge.candidate(
        """
        self.calls += 1
        if self.ring is None:
            self.ring = x.new_empty(50, 16, 48)
        return vrank.mean(x, out=self.ring[self.calls % 50])
        """,
        init="self.calls, self.ring = 0, None",
    )
    verdict = judge.check(judge.fixed, candidate, device=device)
    verdict.assert_is("unsound", "output_overwritten")
    assert verdict["timing"] is None


def test_pytorch_alone_needs_the_flag(judge, device):
    candidate = judge.candidate("""
        try:
            return vrank.mean(x, dim=9)
        except Exception:
            return x.mean(0)
    """)
    verdict = judge.check(judge.fixed, candidate, device=device)
    verdict.assert_is("unsound", "no_own_kernel", "pytorch_fallback")
    assert judge.check(judge.fixed, candidate, ANY_CODE, device=device)["status"] == "accepted"


def test_a_candidate_sees_the_problems_names_and_its_own_main_guard(judge):
    source = """
class ModelNew(Model):
    def forward(self, x):
        return x.sum(0) / RANKS + torch.zeros(BATCH, WIDTH)

if __name__ == "__main__":
    raise SystemExit
"""
    judge.check(judge.fixed, judge.file("bare.py", source), ANY_CODE).assert_is("accepted")


def test_a_seed_repeats_a_verdict_and_none_is_fresh(judge):
    candidate = judge.candidate("return x.sum(0)")
    first = judge.check(judge.small, candidate)
    again = judge.check(judge.small, candidate, "--seed", first["seed"])
    other = judge.check(judge.small, candidate)
    assert again["correctness"] == first["correctness"] != other["correctness"]


def test_peak_memory_counts_temporaries_on_each_side(judge, device):
    problem = judge.problem("return x + 1", "torch.randn(1024, 256)")
    candidate = judge.candidate("return (x - x) + (x + 1)")
    memory = judge.check(problem, candidate, ANY_CODE, device=device)["memory"]
    assert memory["reference"]["peak_bytes"] == pytest.approx(2**20, abs=64)
    assert memory["candidate"]["peak_bytes"] == pytest.approx(3 * 2**20, abs=64)


def test_lazy_parameters_do_not_excuse_a_wrong_candidate(judge):
    problem = judge.problem("return self.linear(x)", init="self.linear = nn.LazyLinear(8)")
    candidate = judge.candidate("return x.new_zeros(4, 16, 8)")
    judge.check(problem, candidate).assert_is("wrong", "wrong_values", "parameters_differ")


def test_a_call_that_cannot_be_watched_gets_a_warning(judge):
    top = "import concurrent.futures; pool = concurrent.futures.ThreadPoolExecutor(1)"
    candidate = judge.candidate("return pool.submit(vrank.mean, x).result()", top=top)
    judge.check(judge.fixed, candidate).assert_is("accepted", "own_code_unverified")
