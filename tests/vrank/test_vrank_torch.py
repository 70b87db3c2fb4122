"""Life inside PyTorch: autograd, compilation, streams, graphs and memory."""

import subprocess
import sys

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._python_dispatch import TorchDispatchMode

from warpjudge import vrank

DIFFERENTIABLE = {
    "sum": lambda x, w: vrank.sum(x, 1),
    "mean": lambda x, w: vrank.mean(x, -1),
    "max": lambda x, w: vrank.max(x),
    "min of a list": lambda x, w: vrank.min(x.unbind(1)),
    "weighted sum": lambda x, w: vrank.sum(x, 1, weights=w),
    "weighted mean": lambda x, w: vrank.mean(x, 1, weights=w),
    "weighted mean of a list": lambda x, w: vrank.mean(x.unbind(1), weights=w),
    "weighted mean to a scalar": lambda x, w: vrank.mean(x[0, :, 0], weights=w),
    "out": lambda x, w: vrank.mean(x, out=x.new_empty(3, 4)),
    "all-reduce": lambda x, w: vrank.all_reduce_(x * 2, 1, op="mean", weights=w),
    "all-reduce of a list": lambda x, w: vrank.all_reduce_([x[0] * 2, x[1] * 3], op="max")[1],
}


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_first_and_second_derivatives(device, name):
    x = torch.randn(2, 3, 4, dtype=torch.float64, device=device, requires_grad=True)
    weights = (torch.rand(3, dtype=torch.float64, device=device) + 0.5).requires_grad_()
    assert torch.autograd.gradcheck(DIFFERENTIABLE[name], (x, weights), fast_mode=True)
    assert torch.autograd.gradgradcheck(DIFFERENTIABLE[name], (x, weights), fast_mode=True)


def test_ties_share_the_gradient(device):
    x = torch.tensor([[1.0, 2.0], [1.0, 0.0]], device=device, requires_grad=True)
    vrank.max(x).sum().backward()
    assert x.grad.tolist() == [[0.5, 1.0], [0.5, 0.0]]


@pytest.mark.parametrize(
    "overwrite", [vrank.all_reduce_, lambda y: vrank.sum(y.new_ones(2, 3), out=y)]
)
def test_autograd_notices_an_overwritten_tensor(device, overwrite):
    y = torch.randn(3, device=device)
    loss = (y * torch.randn(3, device=device, requires_grad=True)).sum()
    overwrite(y)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_forward_mode_is_not_silently_zero():
    with pytest.raises(RuntimeError, match="forward-mode"):
        torch.func.jvp(vrank.sum, (torch.randn(2, 3),), (torch.ones(2, 3),))


def test_every_output_is_fresh(device):
    x = torch.randn(1, 8, device=device)
    outputs = [vrank.mean(x), vrank.mean(x), vrank.mean([x[0]])]
    assert len({tensor.data_ptr() for tensor in [x, *outputs]}) == 4


def test_compiles_as_one_graph(device):
    def step(x, weights, out):
        vrank.max([x[0], x[1]], out=out)
        return vrank.all_reduce_(x * 2, op="mean")[0] + vrank.sum(x, 0, weights=weights)

    # Inductor adds only a C++ build of the surrounding operators on a CPU.
    backend = "inductor" if device.type == "cuda" else "aot_eager"
    compiled = torch.compile(step, fullgraph=True, dynamic=True, backend=backend)
    for ranks, columns in [(3, 5), (4, 7)]:
        x = torch.randn(ranks, columns, device=device, requires_grad=True)
        weights = torch.rand(ranks, device=device, requires_grad=True)
        results = []
        for function in (step, compiled):
            out = torch.empty(columns, device=device)
            y = function(x, weights, out)
            results.append((y, out, torch.autograd.grad((y * out).sum(), (x, weights))))
        torch.testing.assert_close(*results)


def test_the_operator_is_registered_correctly(device):
    x = torch.randn(3, 4, device=device, requires_grad=True)
    checks = ("test_schema", "test_autograd_registration", "test_faketensor")
    for arguments in [("mean", [x], -1, None), ("max", [x, x.detach() + 1], None, None)]:
        results = torch.library.opcheck(torch.ops.vrank.reduce, arguments, test_utils=checks)
        assert set(results.values()) == {"SUCCESS"}


def test_tracing_records_the_reduction():
    graph = make_fx(lambda x: vrank.sum(x))(torch.zeros(2, 3))
    assert graph(torch.ones(2, 3)).tolist() == [2, 2, 2]


@pytest.mark.parametrize("dim", [0, -1])
def test_vmap(device, dim):
    x = torch.randn(3, 4, 5, device=device)
    batched = torch.vmap(lambda row: vrank.mean(row, dim), in_dims=1)(x)
    torch.testing.assert_close(batched, x.movedim(1, 0).mean(dim + 1 if dim >= 0 else dim))


def test_a_lazily_negated_view(device):
    x = torch.randn(3, 4, dtype=torch.complex64, device=device).conj().imag
    torch.testing.assert_close(vrank.sum(x), x.sum(0))


def test_no_pytorch_operator_runs(device):
    seen = []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            seen.append(func)
            return func(*args, **(kwargs or {}))

    x = torch.ones(4, 8, device=device)
    with Watch():
        y = vrank.sum(x)
    assert seen == []
    assert y.tolist() == [4] * 8


def test_import_starts_nothing():
    script = """
import os, sys, torch
threads = len(os.listdir("/proc/self/task"))
from warpjudge import vrank
assert len(os.listdir("/proc/self/task")) == threads
assert "torch._dynamo" not in sys.modules and not torch.cuda.is_initialized()
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


STREAM_CASES = {
    "wide": lambda x: vrank.sum(x.view(4, -1)),
    "tall": lambda x: vrank.sum(x.view(-1, 8)),
    "long list": lambda x: vrank.sum(x.view(1024, -1).unbind()),
}


@pytest.mark.parametrize("name", STREAM_CASES)
def test_graph_replays_see_new_contents(cuda, name):
    # Capture fails on a synchronisation, and records nothing from a launch on another stream.
    x = torch.zeros(1 << 22, device=cuda)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = STREAM_CASES[name](x)
    for value in (1, 2):
        x.fill_(value)
        graph.replay()
        assert (y == value * x.numel() // y.numel()).all()


def test_streams_share_no_state(cuda):
    inputs = [torch.full((1 << 20, 8), float(i), device=cuda) for i in range(4)]
    streams = [torch.cuda.Stream() for _ in inputs]
    torch.cuda.synchronize()
    results = []
    for _ in range(10):
        for x, stream in zip(inputs, streams, strict=True):
            with torch.cuda.stream(stream):
                results.append(vrank.mean(x))
    torch.cuda.synchronize()
    assert torch.stack(results).tolist() == [[i] * 8 for i in range(4)] * 10


@pytest.mark.parametrize(
    ("shape", "limit_bytes"),
    [((8, 1 << 20), 0), ((8, (1 << 20) + 1), 0), ((65536, 256), 4 << 20), ((1 << 22, 8), 4 << 20)],
)
def test_extra_memory(cuda, shape, limit_bytes):
    x, out = torch.randn(shape, device=cuda), torch.empty(shape[1], device=cuda)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    vrank.mean(x, out=out)
    assert torch.cuda.max_memory_allocated() - before <= limit_bytes


def test_functionalize(device):
    x, weights = torch.ones(3, 4, device=device), torch.full((2,), 5.0, device=device)
    weighted = torch.func.functionalize(lambda x, w: vrank.sum(x[1:], weights=w))
    assert weighted(x, weights).tolist() == [10] * 4


def test_gradient_of_weights_when_narrow_ranks_are_close(device):
    x = (torch.randn(4096) + 0.003 * torch.randn(8, 4096)).to(device, torch.bfloat16)
    weights = torch.rand(8, device=device, requires_grad=True)
    upstream = torch.randn(4096, device=device).bfloat16()
    (ours,) = torch.autograd.grad(vrank.mean(x, weights=weights), weights, upstream)
    exact = weights.double() @ x.double() / weights.double().sum()
    (expected,) = torch.autograd.grad(exact, weights, upstream.double())
    assert (ours - expected).norm() < 1e-3 * expected.norm()


def test_a_weighted_sum_may_be_added_to_in_place(device):
    weights = torch.ones(2, device=device, requires_grad=True)
    total = vrank.sum(torch.ones(2, 3, device=device), weights=weights)
    total += 1
    total.sum().backward()
    assert weights.grad.tolist() == [3, 3]
