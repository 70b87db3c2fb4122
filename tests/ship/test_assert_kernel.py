"""`warpjudge.testing`, used from a test file as a user would."""

import ctypes
import os
import subprocess
import sys
import threading

import pytest
import torch
import triton
import triton.language as tl
from torch import nn
from triton.backends.compiler import GPUTarget

from warpjudge import _pickling, testing
from warpjudge.testing import assert_kernel, with_options

assert_same = with_options(allow_pytorch=True, no_timing=True, trials=2)


@pytest.fixture(scope="module", autouse=True)
def shared_cache(cache):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WARPJUDGE_CACHE", str(cache))
        yield


@pytest.fixture(scope="module")
def native_relu(tmp_path_factory):
    path = tmp_path_factory.mktemp("native") / "relu.so"
    source = """void relu(const float* x, float* y, long n) {
        for (long i = 0; i < n; ++i) y[i] = x[i] > 0 ? x[i] : 0; }"""
    subprocess.run(["cc", "-shared", "-xc", "-", "-o", path], input=source.encode(), check=True)
    library = ctypes.CDLL(str(path))
    library.relu.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_long]

    def relu(x):
        y = torch.empty_like(x)
        library.relu(x.data_ptr(), y.data_ptr(), x.numel())
        return y

    return relu


def test_a_closure_over_native_code_is_judged_and_timed(native_relu):
    x = torch.randn(8, 33)
    assert assert_kernel(torch.relu, native_relu, x).timing["speedup"] > 0
    with pytest.raises(AssertionError, match="relu against relu: too_slow"):
        assert_kernel(torch.relu, native_relu, x, min_speedup=1000)


def test_a_kernel_that_is_right_only_on_the_given_values_fails():
    with pytest.raises(AssertionError, match=r"wrong.*\n  wrong_on_other_inputs: "):
        assert_same(torch.relu, lambda x: x.clone(), torch.rand(8, 33))


def test_keywords_of_any_name_and_type_reach_the_callables():
    def reference(x, *, backward, dtype):
        return (x * backward).to(dtype)

    def candidate(x, *, backward, dtype):
        raise KeyError(f"{backward} {dtype} {x.stride()}")

    with pytest.raises(AssertionError, match=r"3 torch.float64 \(1, 8\) \(at .*test_assert_kernel"):
        assert_same(reference, candidate, torch.randn(4, 8).t(), backward=3, dtype=torch.float64)


class Scaled(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(16))

    def forward(self, x):
        return x * self.weight


@torch.library.custom_op("tested::scale", mutates_args=())
def scale(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    return weight * x


def test_a_function_may_borrow_the_references_parameters():
    module, x = Scaled(), torch.randn(4, 16)
    assert_same(module, lambda x: torch.ops.tested.scale(x, module.weight), x)
    with pytest.raises(AssertionError, match="parameters_ignored"):
        assert_same(module, lambda x: x.clone(), x)


def test_operators_are_callables_too():
    assert_same(torch.ops.aten.mul.Tensor, torch.ops.tested.scale, *torch.randn(2, 16))


def test_gradients_are_judged_on_request():
    options = {"allow_pytorch": True, "no_timing": True, "trials": 2, "backward": True}
    with pytest.raises(AssertionError, match=r"inputs\[0\]\.grad"):
        with_options(**options)(torch.square, lambda x: x * x.detach(), torch.randn(4, 16))


def test_what_a_function_closes_over_gets_its_gradient_judged():
    options = {"allow_pytorch": True, "no_timing": True, "trials": 2, "backward": True}
    weight, x = nn.Parameter(torch.randn(16)), torch.randn(4, 16)
    with pytest.raises(AssertionError, match=r"closed_over_0\.grad"):
        with_options(**options)(lambda x: x * weight, lambda x: x * weight.detach(), x)


def test_a_module_is_judged_with_its_own_parameters():
    with pytest.raises(AssertionError, match="wrong with its own"):
        assert_same(nn.Linear(8, 8), nn.Linear(8, 8), torch.randn(4, 8))


def test_fixed_arguments_are_judged_as_they_are_with_a_warning():
    def normalised(p):
        return (p / p.sum(-1, keepdim=True)).cumsum(-1)

    check = with_options(allow_pytorch=True, no_timing=True, trials=2, structured=True)
    with pytest.warns(UserWarning, match="one output only"):
        check(normalised, lambda p: p.cumsum(-1), torch.rand(8, 64).softmax(-1))
    with pytest.raises(AssertionError, match="wrong_values"):
        assert_same(lambda n: n.cumsum(-1), lambda n: n.cumsum(0), torch.randint(9, (8, 8)))
    with pytest.raises(ValueError, match="structured lists 'p'"):
        with_options(structured=["p"])(normalised, normalised, torch.ones(1))


def test_workers_get_the_import_path_in_its_order(monkeypatch):
    monkeypatch.setattr(testing, "_judges", {})
    monkeypatch.setattr(testing, "Judge", lambda jobs: os.environ["PYTHONPATH"].split(os.pathsep))
    monkeypatch.setattr(sys, "path", ["/first", f"{sys.prefix}/lib/site-packages", "/last"])
    assert testing._shared_judge() == sys.path


def test_faults_that_are_not_the_kernels_are_no_assertion_errors():
    lock, x = threading.Lock(), torch.randn(4)
    with pytest.raises(TypeError, match="the candidate cannot be copied"):
        assert_same(torch.relu, lambda x: lock and x, x)
    with pytest.raises(ValueError, match="bad_problem"):
        assert_same(lambda x: x[9], torch.relu, x)
    with pytest.raises(TypeError, match="'stress'"):
        with_options(stress=True)


OFFSET = tl.constexpr(12345.0)


@triton.jit
def shifted(x):
    return x + OFFSET


@triton.autotune([triton.Config({"BLOCK": 64})], key=[], restore_value=["x"])
@triton.jit
def shift(x, BLOCK: tl.constexpr):
    at = x + tl.arange(0, BLOCK)
    tl.store(at, shifted(tl.load(at)))


def test_a_tuned_triton_kernel_compiles_once_it_is_copied(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    _pickling.save(shift, tmp_path / "kernel.pt")
    copy = _pickling.load(tmp_path / "kernel.pt")
    assert copy.fn.__globals__["shifted"] is not shifted
    source = triton.compiler.ASTSource(copy.fn, {"x": "*fp32"}, copy.configs[0].kwargs)
    assert "1.234500e+04" in triton.compile(source, GPUTarget("cuda", 90, 32)).asm["ttir"]


def test_a_triton_kernel_of_the_test_file(device, monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", str(int(device == "cpu")))

    @triton.jit
    def kernel(x, y, count, BLOCK: tl.constexpr):
        at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(y + at, 2 * tl.load(x + at, at < count), at < count)

    def doubled(x):
        y = torch.empty_like(x)
        kernel[(triton.cdiv(x.numel(), 128),)](x, y, x.numel(), BLOCK=128)
        return y

    check = assert_same if device == "cpu" else assert_kernel
    assert check(lambda x: 2 * x, doubled, torch.randn(100, device=device)).accepted
