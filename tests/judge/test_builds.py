"""`load_inline` and `load`. Sources here leave out PyTorch's headers, to build in a second."""

import os
import subprocess

import pytest

CPU_SOURCE = """
#include "scale.h"
extern "C" void scale(float* x, long count) { for (long i = 0; i < count; ++i) x[i] *= SCALE; }
"""

CUDA_SOURCE = """
__global__ void poke(float* x, long offset) { x[offset] += 0; }
__global__ void spin(volatile float* x) { while (*x == *x) continue; }
extern "C" void run_poke(float* x, long offset, int threads) { poke<<<1, threads>>>(x, offset); }
extern "C" void run_spin(float* x) { spin<<<1, 1>>>(x); }
"""


def library(source, cuda_source="", linked=()):
    return f"""
import ctypes
from torch.utils.cpp_extension import load_inline
library = ctypes.CDLL(load_inline(
    "tiny", {source!r}, {cuda_source!r}, extra_include_paths=["."], extra_ldflags={linked!r},
    is_python_module=False, no_implicit_headers=True))
address = lambda tensor: ctypes.c_void_p(tensor.data_ptr())
"""


def scaling_candidate(judge, source=CPU_SOURCE, linked=()):
    judge.file("scale.h", "#define SCALE 0.25f\n")
    forward = "y = x.sum(0); library.scale(address(y), ctypes.c_long(y.numel())); return y"
    return judge.candidate(forward, top=library(source, linked=linked))


def test_an_edited_header_is_built_again(judge):
    candidate = scaling_candidate(judge)
    judge.check(judge.fixed, candidate).assert_is("accepted")
    header = judge.folder / "scale.h"
    saved_ns = header.stat().st_mtime_ns
    header.write_text(header.read_text().replace("0.25", "0.50"))
    os.utime(header, ns=(saved_ns, saved_ns))  # as if both had come out of archives
    verdict = judge.check(judge.fixed, candidate)
    verdict.assert_is("wrong", "wrong_values")
    assert verdict["builds"][0]["outcome"] == "built"


def test_a_new_header_that_hides_another_is_built(judge, hear):
    candidate = scaling_candidate(judge)
    (later := judge.folder / "later").mkdir()
    (judge.folder / "scale.h").rename(later / "scale.h")
    candidate.write_text(
        candidate.read_text().replace('["."]', str([str(judge.folder), str(later)]))
    )
    hear(judge.fixed, candidate).assert_is("accepted")
    judge.file("scale.h", "#define SCALE 0.5f\n")
    hear(judge.fixed, candidate).assert_is("wrong", "wrong_values")


def test_a_rebuilt_object_file_is_linked_again(judge):
    candidate = scaling_candidate(judge, "", linked=[str(judge.folder / "kernel.o")])
    judge.file("kernel.cpp", CPU_SOURCE)
    for scale, status in [("0.25f", "accepted"), ("0.5f", "wrong")]:
        judge.file("scale.h", f"#define SCALE {scale}\n")
        subprocess.run(["c++", "-c", "-fPIC", "kernel.cpp"], cwd=judge.folder, check=True)
        assert judge.check(judge.fixed, candidate)["status"] == status


def test_load_inline_in_forward_builds_once_with_the_candidates_variables(judge):
    (judge.folder / "include").mkdir()
    judge.file("include/far.h", "int far;")
    forward = f"exec({library('#include <far.h>')!r}); return vrank.mean(x)"
    candidate = judge.candidate(forward, top="os.environ['CPATH'] = os.path.abspath('include')")
    verdict = judge.check(judge.fixed, candidate)
    verdict.assert_is("accepted")
    assert len(verdict["builds"]) == 1


@pytest.mark.usefixtures("warm")
def test_load_falls_back_to_the_stock_build_and_reads_only_what_the_worker_may(
    judge, tmp_path_factory
):
    def compile_file(path):
        top = f"""
            from torch.utils.cpp_extension import load
            load("tiny", {str(path)!r}, extra_cflags=["-pipe"], is_python_module=False)
        """
        return judge.compile(judge.candidate("pass", top=top))

    verdict = compile_file(judge.file("kernel.cpp", "int one = 1;"))
    verdict.assert_is("accepted")
    assert [(build["rung"], build["outcome"]) for build in verdict["builds"]] == [
        ("stock", "built")
    ]

    elsewhere = tmp_path_factory.mktemp("elsewhere") / "kernel.cpp"
    elsewhere.write_text("int one = 1;")
    verdict = compile_file(elsewhere)
    assert (verdict["status"], verdict["builds"]) == ("crashed", [])


def test_a_compile_error_is_short_and_names_the_mistake(judge):
    candidate = scaling_candidate(judge, CPU_SOURCE.replace("x[i]", "y[i]"))
    verdict = judge.check(judge.fixed, candidate)
    verdict.assert_is("build_failed", "compile_error")
    message = verdict.error["message"]
    assert f"\n{candidate}:{judge.line_of(candidate, 'y[i]')}: 'y' was not declared" in message
    assert "y[i] *= SCALE" in message
    assert "-isystem" not in message
    assert verdict.error["line"] == judge.line_of(candidate, "y[i]")


def test_a_function_that_is_only_declared_is_named(judge):
    source = "int missing(double); int value = missing(1);"
    verdict = judge.check(judge.fixed, scaling_candidate(judge, source))
    verdict.assert_is("build_failed", "undefined_symbol")
    assert "missing(double)" in verdict.error["message"]


@pytest.mark.parametrize(
    ("forward", "status", "code"),
    [("return x.mean(0)", "unsound", "no_own_kernel"), ("x.view(7)", "crashed", "exception")],
)
@pytest.mark.usefixtures("warm")
def test_a_swallowed_build_error_is_still_reported(judge, forward, status, code):
    top = f"try:\n    exec({library('#error no good')!r})\nexcept RuntimeError:\n    pass"
    verdict = judge.check(judge.fixed, judge.candidate(forward, top=top))
    verdict.assert_is(status, code, "ignored_build_error")
    (ignored,) = [finding for finding in verdict["findings"] if finding["code"] == verdict.codes[1]]
    assert "no good" in ignored["message"]


@pytest.mark.usefixtures("warm")
def test_builds_have_their_own_deadline(judge):
    top = library("#include <torch/extension.h>")
    verdict = judge.check(judge.fixed, judge.candidate("pass", top=top), "--build-timeout", 1)
    verdict.assert_is("timed_out", "build_timeout")


def test_a_missing_compiler_is_the_machines_fault(judge):
    verdict = judge.check(judge.fixed, scaling_candidate(judge), env={"CXX": "no-such-compiler"})
    verdict.assert_is("judge_error", "missing_tool")
    assert "CXX" in verdict.error["fix"]


@pytest.mark.parametrize(
    ("launch", "status", "code", "cause"),
    [
        ("run_poke(address(y), ctypes.c_long(2**42), 1)", "crashed", "device_fault", "illegal"),
        (
            "run_poke(address(y), ctypes.c_long(0), 4096)",
            "crashed",
            "device_fault",
            "launch failed",
        ),
        ("run_spin(address(y))", "timed_out", "timeout", "within 3 s"),
    ],
    ids=["illegal_address", "unchecked_launch", "endless_kernel"],
)
def test_kernels_that_fail_after_a_right_output(judge, gpu, launch, status, code, cause):
    forward = f"y = x.mean(0); library.{launch}; return y"
    candidate = judge.candidate(forward, top=library("", CUDA_SOURCE))
    verdict = judge.check(judge.fixed, candidate, "--timeout", 3, device=gpu)
    verdict.assert_is(status, code)
    assert cause in verdict.error["message"]
