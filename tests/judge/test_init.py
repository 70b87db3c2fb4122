"""`warpjudge init`, as an engineer with a function and a kernel file would use it."""

import json
import runpy
import shutil
import sys

import pytest
import torch

from warpjudge._sizes import stress_sizes

needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")

REFERENCE = """
import torch

def scaled_add(x, y, alpha: float = 2.0):
    return x + alpha * y

if __name__ == "__main__":
    raise SystemExit("run as a script")
"""

ON_POINTERS = """\
void add(float* out, const float* a, const float* b, float alpha, long n) {
    for (long i = 0; i < n; ++i) out[i] = a[i] + alpha * b[i];
}
"""

BARE_KERNEL = """\
__global__ void add(const float* a, const float* b, float* out, float alpha, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = a[i] + alpha * b[i];
}
"""


NORM = """
import torch
from ..maths import mean_square

class Norm(torch.nn.Module):
    def __init__(self, hidden, *, eps=1e-6):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(hidden))
        self.eps = eps

    def forward(self, x, *, gain=1.0):
        scale = torch.rsqrt(mean_square(x) + self.eps)
        return (gain * x * scale * self.weight).to(x.dtype), scale.expand_as(x).contiguous()
"""

NORM_KERNEL = """\
#include <cmath>
void norm(const at::BFloat16* x, const at::BFloat16* w, at::BFloat16* out, float* scales,
          float gain, float epsilon, long rows, long columns) {
    for (long first = 0; first < rows * columns; first += columns) {
        float sum = 0;
        for (long i = first; i < first + columns; ++i) sum += float(x[i]) * float(x[i]);
        const float scale = 1 / std::sqrt(sum / columns + epsilon);
        for (long i = first; i < first + columns; ++i) {
            out[i] = gain * float(x[i]) * scale * float(w[i - first]);
            scales[i] = scale;
        }
    }
}
"""

LOOKUPS = """
import torch
import torch.nn.functional as F

def loss(logits, labels, weight=None, reduction="mean", *, smoothing=0.0):
    return F.cross_entropy(logits, labels, weight, reduction=reduction, label_smoothing=smoothing)

def lookup(ids, table):
    return table[ids]

class Tokens(torch.nn.Module):
    def __init__(self, width, vocab_size):
        super().__init__()
        self.table = torch.nn.Embedding(vocab_size, width)

    def forward(self, ids):
        return self.table(ids)
"""


def scaffold(judge, *arguments):
    done = judge.run("init", *arguments, "--json")
    assert done.returncode == 0, done.stdout
    return json.loads(done.stdout)


def init(judge, *arguments):
    judge.file("my ops.py", REFERENCE)
    return scaffold(judge, "my ops.py:scaled_add", *arguments, "--input", "8x33", "--input", "8x33")


def test_a_module_in_a_package_with_two_outputs_passes_at_other_sizes(judge, warm):
    (judge.folder / "net/layers").mkdir(parents=True)
    judge.file("net/maths.py", "def mean_square(x): return x.float().square().mean(-1, True)")
    judge.file("net/layers/norm.py", NORM)
    kernel = judge.file("norm.cpp", NORM_KERNEL)
    constructor = ["--init", "48", "--init", "eps=1e-3"]
    inputs = ["--input", "3x5x48:bfloat16", "--input", "gain=2"]
    made = scaffold(judge, "net/layers/norm.py:Norm", kernel, *constructor, *inputs)
    files = judge.folder / made["problem"], judge.folder / made["candidate"]
    judge.check(*files, "--stress", "--no-timing").assert_is("accepted")

    kernel.write_text(NORM_KERNEL.replace("sum / columns", "sum / 48"))
    verdict = judge.check(*files, "--stress", "--no-timing")
    assert (verdict["status"], verdict.error["workload"]) == ("wrong", "awkward")


@pytest.mark.parametrize(
    ("arguments", "place", "limit"),
    [
        ("loss --input 900x10 --input 900:int64 --input reduction=sum", 1, 10),
        ("loss --input 30x7x40:float16 --input 30x40:int64", 1, 7),
        ("loss --input 900x10 --input 900:int64:6", 1, 6),
        ("lookup --input 900:int32 --input 12x900", 0, 12),
        ("Tokens --init 16 --init 11 --input 30x30:int64", 0, 11),
    ],
)
def test_indices_cover_their_range_at_every_size(judge, monkeypatch, arguments, place, limit):
    monkeypatch.setattr("sys.path", [*sys.path])
    judge.file("ops.py", LOOKUPS)
    made = scaffold(judge, *f"ops.py:{arguments}".split())
    assert any("range" in guess for guess in made["guesses"]) == (":6" not in arguments)
    problem = judge.folder / made["problem"]
    torch.manual_seed(0)
    indices = runpy.run_path(str(problem))["get_inputs"]()[place]
    assert indices.unique().tolist() == list(range(limit))

    resized = stress_sizes(problem.read_text())
    assert resized
    for sizes in resized:
        names = runpy.run_path(str(judge.file("resized.py", sizes["text"])))
        inputs = names["get_inputs"]()
        inputs = inputs if isinstance(inputs, dict) else dict(enumerate(inputs))
        named = {key: inputs.pop(key) for key in list(inputs) if isinstance(key, str)}
        model = names["Model"](*names["get_init_inputs"]())
        assert model(*inputs.values(), **named).isfinite().all()


def test_a_function_on_tensors_gets_the_arguments_that_it_declares(judge):
    judge.file("ops.py", LOOKUPS)
    kernel = judge.file("loss.cu", "torch::Tensor loss(torch::Tensor labels, torch::Tensor z) {;}")
    made = scaffold(judge, "ops.py:loss", kernel)
    assert "run(labels, logits)" in (judge.folder / made["candidate"]).read_text()


def test_the_kernel_file_stays_the_one_to_edit(judge):
    kernel = judge.file("my add.cpp", "\ufeff" + ON_POINTERS.replace("\n", "\r\n"))
    made = init(judge, kernel.name, "--out", "work")
    files = made["problem"], made["candidate"]
    assert files == ("work/scaled_add_problem.py", "work/scaled_add_candidate.py")
    judge.check(*files).assert_is("accepted")

    kernel.write_text(ON_POINTERS.replace("+ alpha", "- alpha"))
    judge.check(*files).assert_is("wrong", "wrong_values")

    kernel.write_text(ON_POINTERS.replace("b[i]", "b[jj]"))
    error = judge.check(*files).error
    assert (error["code"], error["file"], error["line"]) == ("compile_error", str(kernel), 2)


@needs_nvcc
def test_errors_point_into_a_cuda_file(judge):
    kernel = judge.file("add.cu", BARE_KERNEL.replace("(i < n)", "(i < count_)"))
    error = judge.compile(init(judge, kernel)["candidate"]).error
    assert (error["code"], error["file"], error["line"]) == ("compile_error", str(kernel), 3)


@needs_nvcc
def test_without_a_kernel_it_writes_one_that_builds(judge):
    made = init(judge)
    assert made["kernel"] == "scaled_add.cu"
    verdict = judge.compile(made["candidate"])
    verdict.assert_is("accepted")
    assert verdict["builds"][0]["rung"] == "light"


def test_a_bare_kernel_gets_a_launch(judge, gpu):
    made = init(judge, judge.file("add.cu", BARE_KERNEL))
    judge.check(made["problem"], made["candidate"], device=gpu).assert_is("accepted")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["ops.py"], "ops.py:FUNCTION"),
        (["absent.py:f"], "No such file"),
        (["ops.py:typo"], "it has scaled_add"),
        (["ops.py:scaled_add", "absent.cu"], "Cannot read absent.cu"),
        (["ops.py:scaled_add", "two.cu"], "has add, sub. Pick one with --entry"),
        (["ops.py:scaled_add", "two.cu", "--entry", "mul"], "no function mul"),
        (["ops.py:scaled_add", "--input", "4x"], "not '4x'"),
        (["ops.py:scaled_add", "--input", "beta=2"], "takes only: x, y, alpha"),
        (["ops.py:scaled_add", "--input", "4:int8:300"], "too large for the dtype"),
        (["ops.py:scaled_add", "--init", "4"], "--init is for a class"),
        (["ops.py:scaled_add", "three.cu"], "takes `const float* c`"),
        (["lookups.py:Tokens", "--init", "8"], "--init vocab_size=VALUE"),
        (["ops.py:scaled_add"], "scaled_add.cu exists already"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(judge, arguments, cause):
    judge.file("ops.py", REFERENCE)
    judge.file("two.cu", BARE_KERNEL + BARE_KERNEL.replace("add", "sub"))
    judge.file("three.cu", BARE_KERNEL.replace("float* out", "const float* c, float* out"))
    judge.file("lookups.py", LOOKUPS)
    judge.file("scaled_add.cu", "mine")
    before = {path: path.read_bytes() for path in judge.folder.iterdir()}
    done = judge.run("init", *arguments)
    assert done.returncode == 2
    assert cause in done.stderr
    assert {path: path.read_bytes() for path in judge.folder.iterdir()} == before
