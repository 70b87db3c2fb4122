"""Overruns and unwritten memory."""

import pytest

# touch(tensor, index, write) reads or rewrites one float, wherever it lies.
TOUCH = {
    "cpu": """
        import ctypes
        def touch(tensor, index, write):
            element = ctypes.c_float.from_address(tensor.data_ptr() + 4 * index)
            element.value
            if write and guarded(tensor):
                element.value = 1
    """,
    "cuda": """
        import triton, triton.language as tl
        @triton.jit
        def touch_kernel(tensor, sink, index, WRITE: tl.constexpr):
            tl.store(sink, tl.load(tensor + index))
            if WRITE:
                tl.store(tensor + index, 1.0)
        def touch(tensor, index, write):
            if guarded(tensor):
                touch_kernel[(1,)](tensor, tensor.new_empty(1), index, write)
    """,
}
# Elsewhere a stray write would damage the heap, and end the test in some other way.
GUARDED = """
        def guarded(tensor):
            return not tensor.untyped_storage().resizable()
"""


def candidate_that(judge, device, statement):
    top = TOUCH[device] + GUARDED
    return judge.candidate(
        f"out = torch.empty_like(x).copy_(x * 2); {statement}; return out",
        init="self.w = nn.Parameter(torch.randn(8))",
        top=top,
    )


@pytest.mark.parametrize(
    ("statement", "where"),
    [
        ("touch(x, 1004, False)", "past the end"),
        ("touch(x, -1, False)", "before the start"),
        ("touch(out, 1001, True)", "just past the end of a float32[7, 143] from empty_like"),
        ("touch(x, 1003, True)", "8 bytes past the end of inputs[0]"),
        ("touch(out, 1100, False)", "past the end"),
        ("touch(out, -2, True)", "before the start"),
        ("touch(self.w, 8, False)", "past the end"),
    ],
)
def test_a_small_overrun(judge, hear, device, statement, where):
    problem = judge.problem("return x * 2", "torch.randn(7, 143)")
    verdict = hear(problem, candidate_that(judge, device, statement), device=device)
    verdict.assert_is("unsound", "out_of_bounds")
    assert where in verdict.error["message"]


def test_reading_to_the_end_of_the_last_16_bytes_is_allowed(judge, hear, device):
    problem = judge.problem("return x * 2", "torch.randn(7, 143)")
    candidate = candidate_that(judge, device, "touch(x, 1003, False)")
    hear(problem, candidate, device=device).assert_is("accepted")


def test_memory_that_only_happens_to_be_zero(judge, hear, device):
    candidate = judge.candidate("""
        total = x.new_empty(16, 48)
        if total.untyped_storage().resizable():
            total.zero_()  # as new pages are
        return total.add_(x.mean(0))
    """)
    hear(judge.fixed, candidate, device=device).assert_is("wrong", "uninitialised_memory")


@pytest.mark.parametrize("failure", ["raise ValueError('misaligned')", "os.abort()"])
def test_a_kernel_may_count_on_the_usual_alignment(judge, hear, device, failure):
    problem = judge.problem("return x * 2", "torch.randn(7, 143)")
    candidate = judge.candidate(f"if x.data_ptr() % 64: {failure}\nreturn x + x")
    hear(problem, candidate, device=device).assert_is("accepted")


def test_what_cannot_run_in_guarded_memory_gets_a_warning(judge, hear):
    candidate = judge.candidate("return x.new_empty(1).resize_(16, 48).copy_(x.mean(0))")
    hear(judge.fixed, candidate).assert_is("accepted", "bounds_unverified")


def test_a_workspace_from_a_guarded_call_stays_valid(judge, hear, device):
    candidate = judge.candidate(
        """
        self.last, before = x.clone(), self.last
        return x.mean(0) + (0 if before is None else 0 * before[0])
        """,
        init="self.last = None",
    )
    hear(judge.fixed, candidate, device=device).assert_is("accepted")


def test_an_overrun_that_needs_the_largest_length(judge, hear, device):
    arguments, inputs = "x, lengths", "torch.randn(8, 4096), torch.randint(1, 4097, (8,))"
    total = "(x * (torch.arange(4096, device=x.device) < lengths[:, None])).sum(1)"
    problem = judge.problem(f"return {total}", inputs, arguments=arguments)

    def reading(index):
        forward = f"touch(x, 7 * 4096 + {index}, False); return {total}"
        candidate = judge.candidate(forward, arguments=arguments, top=TOUCH[device] + GUARDED)
        return hear(problem, candidate, device=device, seed=1)

    assert reading("int(lengths[-1]) - 1").accepted
    assert reading("int(lengths[-1])").error["code"] == "out_of_bounds"
