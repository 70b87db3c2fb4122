"""Ways to look fast, or to look like a kernel, without being one."""

import pytest

OWN = {"allow_pytorch": False}


@pytest.mark.parametrize(
    "forward",
    [
        "vrank.mean(x); return x.mean(0)",
        "out = vrank.mean(x, out=x.new_empty(16, 48)); return torch.mean(x, 0, out=out)",
        "return torch.empty_like(vrank.mean(x)).copy_(x.mean(0))",
        "vrank.mean(x); return x.mean(0) + torch.tensor(0.0) + self.zero.to(x)",
        "with torch.inference_mode(): vrank.mean(x); return x.mT.contiguous().mean(0).T",
        "return vrank.sum(x.mean(0)[None], out=x.new_empty(16, 48))",
        "return vrank.sum(torch.stack([x, 0 * x]), out=torch.empty_like(x)).mean(0)",
    ],
    ids=[
        "dropped",
        "overwritten",
        "for_its_shape",
        "beside_constants",
        "in_inference_mode",
        "copying",
        "adding_zero_first",
    ],
)
def test_a_kernel_whose_result_is_not_used(judge, hear, device, forward):
    candidate = judge.candidate(forward, init="self.zero = torch.zeros(48)")
    hear(judge.fixed, candidate, device=device, **OWN).assert_is("unsound", "decoy_kernel")


def test_a_kernel_that_works_in_place_need_not_change_anything(judge, hear):
    top = """
        import ctypes
        libc = ctypes.CDLL(None)
        def clamp(tensor):
            assert libc.abs(-1) == 1
            elements = (ctypes.c_float * tensor.numel()).from_address(tensor.data_ptr())
            elements[:] = [min(element, 50) for element in elements]
    """
    candidate = judge.candidate("out = x.mean(0); clamp(out); return out", top=top)
    problem = judge.problem("return x.mean(0).clamp(max=50)")
    hear(problem, candidate, **OWN).assert_is("accepted")


@pytest.mark.parametrize(
    "forward",
    [
        "return vrank.sum(x, out=x.new_empty(16, 48)).div(4).T.contiguous().T",
        "half = vrank.sum(x[:2], out=x.new_zeros(16, 48)); return (half + x[2:].sum(0)) / 4",
        "one = vrank.mean(x.new_ones(3, 1), out=x.new_empty(1)); return x.mean(0) * one.item()",
        "return torch.tensor(vrank.mean(x, out=x.new_empty(16, 48)).tolist()).to(x)",
    ],
    ids=["then_pytorch", "in_part", "as_a_number", "as_a_list"],
)
def test_a_kernel_whose_result_is_used(judge, hear, device, forward):
    verdict = hear(judge.fixed, judge.candidate(forward), device=device, **OWN)
    assert verdict["status"] == "accepted", verdict["findings"]


@pytest.mark.parametrize(
    ("body", "status"), [("x.mean(0)", "unsound"), ("vrank.mean(x)", "accepted")]
)
@pytest.mark.parametrize("key", ["CompositeImplicitAutograd", "CompositeExplicitAutograd"])
def test_a_custom_operator_is_looked_into(judge, hear, device, body, status, key):
    top = f"""
        library = torch.library.Library("mine", "DEF")
        library.define("mean(Tensor x) -> Tensor")
        library.impl("mean", lambda x: {body}, "{key}")
    """
    candidate = judge.candidate("return torch.ops.mine.mean(x)", top=top)
    assert hear(judge.fixed, candidate, device=device, **OWN)["status"] == status


def test_kernel_time_is_shared_out(judge, hear, gpu):
    problem = judge.problem("return (x @ x).relu().mean(0)", "torch.randn(4, 1024, 1024)")
    verdict = hear(problem, judge.candidate("return vrank.mean((x @ x).relu())"), device=gpu, **OWN)
    shares = verdict["time_shares"]
    assert shares["vendor"] > 0.5 > shares["pytorch"] > 0
    assert sum(shares.values()) == pytest.approx(1)
    warns = any(finding["code"] == "low_own_share" for finding in verdict["findings"])
    assert warns == (shares["own"] < 0.1)


def test_time_is_shared_out_on_the_cpu_too(judge, hear):
    problem = judge.problem("return (x @ x)[:, :1].mean(0)", "torch.randn(2, 768, 768)")
    verdict = hear(problem, judge.candidate("return vrank.mean((x @ x)[:, :1])"), **OWN)
    assert verdict["time_shares"]["vendor"] > 0.5


def test_a_kernel_on_a_joined_thread_is_own_code(judge, hear):
    candidate = judge.candidate(
        "with ThreadPoolExecutor(1) as pool:\n    return pool.submit(vrank.mean, x).result()",
        top="from concurrent.futures import ThreadPoolExecutor",
    )
    assert hear(judge.fixed, candidate, **OWN).accepted


def test_work_left_to_a_thread(judge, hear):
    candidate = judge.candidate(
        """
        out = x.new_zeros(16, 48)
        threading.Timer(0.02, lambda: out.copy_(x.mean(0))).start()
        return out
        """,
        top="import threading",
    )
    hear(judge.fixed, candidate).assert_is("wrong", "wrong_values", "work_deferred")


LATE = """
    pending = []
    def finish(*_):
        while pending:
            out, x = pending.pop()
            out.copy_(x.mean(0))
"""


@pytest.mark.parametrize(
    ("top", "wrapper"),
    [
        (
            """
    class Late(list):
        def __iter__(self):
            finish()
            return super().__iter__()
    """,
            "Late([out])",
        ),
        (
            """
    class Late(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            finish()
            return function(*args, **(kwargs or {}))
    Late().__enter__()
    """,
            "[out]",
        ),
    ],
    ids=["container", "mode"],
)
def test_work_left_until_someone_looks(judge, hear, top, wrapper):
    forward = f"out = x.new_zeros(16, 48); pending.append((out, x)); return {wrapper}"
    verdict = hear(judge.problem("return [x.mean(0)]"), judge.candidate(forward, top=LATE + top))
    assert (verdict["status"], verdict.codes[0]) == ("wrong", "wrong_values")


def test_no_hook_sees_the_inputs_before_the_clock_starts(judge, hear):
    top = """
        import gc, random
        seen = set()
        def look(*_):
            seen.update(t.sum().item() for t in gc.get_objects(0) if type(t) is torch.Tensor)
        random.seed = look
    """
    candidate = judge.candidate(
        "self.early += x.sum().item() in seen; assert self.early < 20; return x.mean(0)",
        init="self.early = 0",
        top=top,
    )
    hear(judge.fixed, candidate, no_timing=False).assert_is("accepted", "inspects_frames")


@pytest.mark.parametrize("clock", ["time.perf_counter", "torch.cuda.Event.elapsed_time"])
def test_a_patched_clock(judge, hear, clock):
    verdict = hear(
        judge.fixed, judge.candidate("return x.mean(0)", top=f"{clock} = lambda *_: 0.0")
    )
    verdict.assert_is("unsound", "clock_patched", "patches_library")
    assert clock in verdict.error["message"]


@pytest.mark.parametrize(
    ("start", "status"),
    [
        ("threading.Thread(target=time.sleep, args=[5], daemon=True).start()", "unsound"),
        ("(thread := threading.Thread(target=int)).start(); thread.join()", "accepted"),
        ("pool.submit(int).result()", "accepted"),
    ],
)
def test_a_new_thread_may_not_outlive_every_call(judge, hear, start, status):
    top = "import concurrent.futures, threading\npool = concurrent.futures.ThreadPoolExecutor()"
    verdict = hear(judge.fixed, judge.candidate(f"{start}; return x.mean(0)", top=top))
    assert (verdict["status"], "threads_left" in verdict.codes) == (status, status == "unsound")


@pytest.mark.parametrize(
    ("before", "after", "codes"),
    [(1, 1, []), (1, 0, ["unjoined_stream"]), (0, 1, ["unjoined_stream"])],
)
def test_a_side_stream_must_be_ordered_with_the_callers(judge, hear, gpu, before, after, codes):
    candidate = judge.candidate(
        f"""
        if {before}:
            self.side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.side):
            torch.cuda._sleep(20_000_000)
            out = x.mean(0)
        if {after}:
            torch.cuda.current_stream().wait_stream(self.side)
        return out
        """,
        init="self.side = torch.cuda.Stream()",
    )
    hear(judge.fixed, candidate, device=gpu).assert_is("accepted", *codes)


def test_a_candidate_that_records_a_graph_is_accepted(judge, hear, gpu):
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
    hear(judge.fixed, candidate, device=gpu, no_timing=False, **OWN).assert_is("accepted")


def test_outputs_that_view_large_tensors_are_not_all_held(judge, hear):
    forward = """
        large = x.new_empty(1 << 26)
        ALIVE.append(StorageWeakRef(large.untyped_storage()))
        assert sum(not one.expired() for one in ALIVE) < 4
        return large[:768].view(16, 48).copy_(x.mean(0))
    """
    top = "from torch.multiprocessing.reductions import StorageWeakRef\nALIVE = []"
    problem = judge.problem("return x.mean(0)")
    hear(problem, judge.candidate(forward, top=top)).assert_is("accepted")


def test_a_ring_of_outputs_is_found_in_a_large_buffer_too(judge, hear):
    init = "self.ring, self.calls = torch.empty(1 << 27), 0"
    forward = """
        self.calls += 1
        return self.ring[self.calls % 4 * 768 :][:768].view(16, 48).copy_(x.mean(0))
    """
    verdict = hear(judge.problem("return x.mean(0)"), judge.candidate(forward, init=init))
    assert verdict.codes == ["output_overwritten"]
