"""`warpjudge init`, as an engineer with a function and a kernel file would use it."""

import json
import shutil

import pytest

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


def init(judge, *arguments):
    judge.file("my ops.py", REFERENCE)
    shapes = ["--input", "8x33", "--input", "8x33"]
    done = judge.run("init", "my ops.py:scaled_add", *arguments, *shapes, "--json")
    assert done.returncode == 0, done.stdout
    return json.loads(done.stdout)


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
        (["ops.py:scaled_add"], "scaled_add.cu exists already"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(judge, arguments, cause):
    judge.file("ops.py", REFERENCE)
    judge.file("two.cu", BARE_KERNEL + BARE_KERNEL.replace("add", "sub"))
    judge.file("scaled_add.cu", "mine")
    before = {path: path.read_bytes() for path in judge.folder.iterdir()}
    done = judge.run("init", *arguments)
    assert done.returncode == 2
    assert cause in done.stderr
    assert {path: path.read_bytes() for path in judge.folder.iterdir()} == before
