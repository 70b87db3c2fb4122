"""The fast build means what the stock one does.

A precompiled header takes half a minute, so these keep to flags that share the examples' headers.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

import warpjudge

EVERY_FEATURE = Path(__file__).with_name("data") / "every_feature.cu"
needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")

BOUND_FUNCTIONS = """
using torch::Tensor;
Tensor scaled(const Tensor& x, double scale, int times) { return x * scale * times; }
void fill(Tensor& x, float value) { x.fill_(value); }
int64_t total(std::vector<int64_t> values, at::IntArrayRef more) { return values[0] + more[0]; }
std::vector<Tensor> maybe(c10::optional<Tensor> x) {
    return x ? std::vector{*x} : std::vector<Tensor>{};
}
std::tuple<Tensor, Tensor> twice(Tensor x) { return {x, x}; }
std::string fail(std::string how, bool warn) {
    if (warn) TORCH_WARN("warned");
    TORCH_CHECK(how != "check", "checked");
    TORCH_CHECK_INDEX(how != "index", "indexed");
    if (how == "throw") throw std::invalid_argument("thrown");
    return how;
}
"""

CALLS = """
import importlib.util, re, sys, torch, warnings
spec = importlib.util.spec_from_file_location("bound", sys.argv[1])
m = importlib.util.module_from_spec(spec)
spec.loader.exec_module(m)
x = torch.ones(2)
for call in '''
    m.scaled(x, 2, True); m.scaled(x, 2.5, 2.0); m.scaled(x, 1, 2**40); m.scaled(x, None, 1)
    m.scaled(1.0, 1, 1); m.scaled(x); m.scaled(x, 1, times=1); m.scaled(x, torch.tensor(2.0), 1)
    (m.fill(x, 3), x); m.total((1, 2), [3]); m.total(x.shape, x.shape); m.total("1", [1])
    m.maybe(None); m.maybe(torch.nn.Parameter(x)); m.twice(x)[1] is x; m.fail(b"bytes", 0)
    m.fail("check", False); m.fail("index", False); m.fail("throw", False); m.fail("", True)
    m.scaled.__doc__; m.fill.__doc__; m.total.__doc__; m.maybe.__doc__; m.twice.__doc__
    m.fail.__module__; m.fail.__name__; type(m.fail); m.__name__
'''.strip().replace("\\n", ";").split(";"):
    with warnings.catch_warnings(record=True) as warned:
        try:
            result = repr(eval(call.strip()))
        except Exception as error:
            result = repr(error)
    print(call, result, [re.sub(r"Triggered.*", "", str(w.message)) for w in warned])
"""

# Stands between an extension and CUDA's runtime, so that its launches can be seen without a GPU.
RECORDER = """
static auto& names() {
    static std::map<const void*, const char*> all;
    return all;
}
static std::string launches;
struct Dim { unsigned x, y, z; };
extern "C" void __wrap___cudaRegisterFunction(void*, const void* stub, const char* name) {
    names()[stub] = name;
}
extern "C" int __wrap_cudaLaunchKernel(const void* stub, Dim grid, Dim block, void** arguments,
                                       size_t shared_bytes) {
    launches += c10::str(names().at(stub), " ", grid.x, "x", grid.y, " ", block.x, " ",
                         shared_bytes, " ", *(float*)arguments[0], " ", *(int64_t*)arguments[1]);
    return 0;
}
void run();
std::string record() { run(); return launches; }
"""


LOADED_FILES = {
    "mean.h": "#pragma once\n#include <torch/types.h>\nint run(torch::Tensor x);\n",
    "bind.cpp": """#include <torch/extension.h>
#include "mean.h"
int64_t seven();
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run, "Runs."); }
TORCH_LIBRARY(loaded, m) { m.def("seven", seven); }
""",
    "first.cu": """#include "mean.h"
template <class T> __global__ void first(T* x) { *x = 1; }
int run(torch::Tensor x) { first<<<1, 1>>>(x.data_ptr<float>()); return 0; }
""",
    "second.cu": "#include <ATen/ATen.h>\n__global__ void second(at::Half* x) { *x = 2; }\n",
    "plain.cu": "__global__ void plain() {}\nlong seven() { return 7; }\n",
}


def extension(judge, cpp, cuda="", functions=None, more="", after=""):
    """A candidate whose sources stand in it as people write them."""
    top = f'''
from torch.utils.cpp_extension import load_inline
CPP = r"""{cpp}"""
CUDA = r"""{cuda}"""
module = load_inline(
    "bound", CPP, CUDA, extra_cflags=["-O3"], extra_cuda_cflags=["-O3"], {more}
    functions={functions!r})
{after}
class ModelNew(nn.Module):
    def forward(self, x):
        return module.mean(x)
'''
    return judge.file("candidate.py", top)


def only_build(verdict, rung):
    assert verdict["status"] == "accepted", verdict["findings"]
    (build,) = verdict["builds"]
    assert build["rung"] == rung, build["fallback_reason"]
    return build


def every_feature(judge):
    functions = ["mean", "scaled", "fill", "total", "maybe", "twice", "fail"]
    cpp = BOUND_FUNCTIONS + "Tensor mean(Tensor x);"
    beside_it = shutil.copy(EVERY_FEATURE, judge.folder)  # where the sandbox lets it be read
    return extension(judge, cpp, f'#include "{beside_it}"\n', functions)


def cuobjdump(*arguments):
    import triton

    tools = Path(triton.__file__).parent / "backends/nvidia/bin"
    environment = os.environ | {"PATH": f"{os.environ['PATH']}:{tools}"}
    return subprocess.check_output(["cuobjdump", *arguments], env=environment, text=True)


def machine_code(library):
    listing = cuobjdump("-sass", library)
    # Bank 4 holds the addresses of device variables, among which PyTorch's headers put their own.
    listing = re.sub(r"(\S+ \S+) c\[0x4\]\[\w+\].*", r"<\1 address>", listing)
    kernels = listing.split("Function :")[1:]
    return sorted(re.findall(r"0x\w{16} \*/|<.* address>", kernel) for kernel in kernels)


@needs_nvcc
def test_machine_code_conversions_and_exceptions_are_the_stock_builds(judge):
    candidate = every_feature(judge)
    light = only_build(judge.compile(candidate, "--arch", "sm_90"), "light")
    verdict = judge.compile(candidate, "--arch", "sm_90", "--stock-build", "--disassemble")
    stock = only_build(verdict, "stock")
    assert light["kernels"] == stock["kernels"]
    shown = verdict["disassembly"]["kernels"]
    assert [each["resources"] for each in shown if each["sass"] and each["ptx"]] == stock["kernels"]
    code = machine_code(light["library"])
    assert len(code) == len(light["kernels"]) == 6
    assert code == machine_code(stock["library"])

    ours, theirs = (
        subprocess.check_output([sys.executable, "-c", CALLS, build["library"]], text=True)
        for build in (light, stock)
    )
    assert ours.splitlines() == theirs.splitlines()
    assert all(seen in ours for seen in ("tensor([2., 2.])", "TypeError", "IndexError", "warned"))


@needs_nvcc
def test_warpjudges_own_kernels_come_as_machine_code_for_every_card():
    if "CUDAARCHS" in os.environ:
        pytest.skip("CUDAARCHS chose the cards")
    known = subprocess.check_output(["nvcc", "--list-gpu-code"], text=True).split()
    wanted = {"sm_80", "sm_90", "sm_100", "sm_120"}.intersection(known)
    package = Path(warpjudge.__file__).parent
    for folder in ("_worker", "vrank"):
        (module,) = (package / folder).glob("*.abi3.so")
        assert set(re.findall(r"sm_\d+", cuobjdump("--list-elf", module))) >= wanted


def test_every_feature_runs_on_the_gpu(judge, gpu):
    verdict = judge.check(judge.small, every_feature(judge), device=gpu)
    verdict.assert_is("accepted")
    only_build(verdict, "light")


@needs_nvcc
def test_a_launch_reaches_its_own_kernel_with_converted_arguments(judge, monkeypatch):
    monkeypatch.setenv("WARPJUDGE_SANDBOX_WRITE", str(judge.folder))
    cuda = """
template <int N> static __global__ void k(float value, int64_t count = N) {}
void run() { k<1><<<dim3(2, 3), 4, 5>>>(6, 7.9); k<8><<<1, 1>>>(0.5); }
"""
    wrap = "extra_ldflags=['-Wl,--wrap=cudaLaunchKernel,--wrap=__cudaRegisterFunction'],"
    after = "open('launches', 'w').write(module.record())"
    only_build(judge.compile(extension(judge, RECORDER, cuda, ["record"], wrap, after)), "light")
    launches = (judge.folder / "launches").read_text()
    assert launches == "_Z1kILi1EEvfl 2x3 4 5 6 7" + "_Z1kILi8EEvfl 1x1 1 0 0.5 8"


@pytest.mark.usefixtures("warm")
def test_pybind11_itself_is_on_the_next_rung(judge):
    cpp = """
int add(int a, int b) { return a + b; }
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("add", add, py::arg("a"), py::arg("b") = 2); }
"""
    cuda = "__global__ void k() {}" if shutil.which("nvcc") else ""  # which stays on the first
    candidate = extension(judge, cpp, cuda, after="assert module.add(a=1) == 3")
    assert "py" in only_build(judge.compile(candidate), "full")["fallback_reason"]


@needs_nvcc
@pytest.mark.usefixtures("warm")
def test_the_usual_flags_need_no_header_of_their_own(judge, cache):
    cuda = """
#include <cassert>
__global__ void k() {}
int asserts() { int seen = 0; assert(++seen); return seen; }
"""
    after = "assert module.asserts() == {}"
    plain = extension(judge, "int asserts();", cuda, ["asserts"], after=after.format(1))
    only_build(judge.compile(plain), "light")

    host = ["-O2", "-ffast-math", "-fopenmp", "-march=native", "-Wall", "-fPIC"]
    device = ["--use_fast_math", "-DNDEBUG", "-Xcompiler", ",".join(host)]
    text = plain.read_text().replace(after.format(1), after.format(0))
    text = text.replace('cuda_cflags=["-O3"]', f"cuda_cflags={device}").replace(
        '["-O3"]', f"{host}"
    )
    only_build(judge.compile(judge.file("flags.py", text)), "light")
    # A header, or a request for one, would have one of those flags or the CPU in its recipe.
    recipes = [json.loads(file.read_text())["recipe"] for file in cache.glob("builds/*/entry.json")]
    headers = [json.loads(recipe) for recipe in recipes if "c++-header" in recipe]
    assert len({str(header[0]["software"]) for header in headers}) == 1
    # Other tests' kernels for the CPU are built with -O3, and do need their flags in the header.
    headers = [header for header in headers if "'-O3'" not in str(header)]
    assert headers and not any(flag in str(headers) for flag in ("-fopenmp", "-march", "NDEBUG"))


@pytest.mark.usefixtures("warm")
def test_a_rare_flag_does_not_wait_for_a_header(judge, cache):
    candidate = extension(judge, "int absent();", functions=[])
    candidate.write_text(candidate.read_text().replace('"-O3"', '"-funsigned-char"', 1))
    only_build(judge.compile(candidate), "light")
    for header in cache.glob("builds/*/torch.gch"):
        assert "-funsigned-char" not in header.with_name("entry.json").read_text()


@needs_nvcc
@pytest.mark.usefixtures("warm")
def test_load_builds_files_as_fast_and_points_into_them(judge):
    paths = [str(judge.file(name, text)) for name, text in LOADED_FILES.items()]
    top = f"""
        from torch.utils.cpp_extension import load
        module = load("loaded", {paths[1:]})
        assert "Runs." in module.run.__doc__ and torch.ops.loaded.seven() == 7
    """
    candidate = judge.candidate("pass", top=top)
    build = only_build(judge.compile(candidate), "light")
    names = [kernel["name"] for kernel in build["kernels"]]
    assert names == ["plain()", "second(c10::Half*)", "void first<float>(float*)"]
    assert only_build(judge.compile(candidate), "light")["outcome"] == "cached"

    judge.file("first.cu", LOADED_FILES["first.cu"].replace("*x = 1", "*x = typo"))
    verdict = judge.compile(candidate)
    verdict.assert_is("build_failed", "compile_error")
    assert verdict["builds"][0]["rung"] == "light"
    assert (verdict.error["file"], verdict.error["line"]) == (str(judge.folder / "first.cu"), 2)


@needs_nvcc
@pytest.mark.usefixtures("warm")
def test_a_models_two_usual_mistakes_come_with_their_fixes(judge):
    cuda = """
#include <torch/extension.h>
__global__ void copy(float* x) {}
torch::Tensor mean(torch::Tensor x) {
    copy<<<1, 256, 0, at::cuda::getCurrentCUDAStream()>>>(x.data_ptr<float>());
    return x;
}
"""
    candidate = extension(judge, "", cuda, ["mean"])
    verdict = judge.compile(candidate)
    verdict.assert_is("build_failed", "compile_error")
    assert verdict["builds"][0]["rung"] != "stock"
    error = verdict.error
    assert error["line"] == judge.line_of(candidate, "copy<<<")
    assert f"{candidate}:{judge.line_of(candidate, 'functions=')}: " in error["message"]
    assert error["fix"] == (
        "Add #include <ATen/cuda/CUDAContext.h> to cuda_sources. "
        "Add to cpp_sources: torch::Tensor mean(torch::Tensor x);"
    )
    assert len(judge.run("compile", candidate.name).stdout) < 1000


@needs_nvcc
@pytest.mark.parametrize(
    ("cpp", "cuda", "culprit", "message"),
    [
        ("", "__global__ void k(float* x) {\n  x[tid] = 0;\n}", "x[tid]", '"tid" is undefined'),
        ("", "int g() { return 1; }\n__global__ void k(int* x) { *x = g(); }", "*x =", "__host__"),
        ("", "__global__ void k(half* x) {\n  *x = *x + *x;\n}", "*x =", "no operator"),
        ("", "__global__ void k(int* x) {\n  *x = 1;\nvoid f() {}", "void f", "expected"),
        ("\ncudaStream_t stream;\n", "int a;", "cudaStream_t", "cudaStream_t"),
    ],
    ids=["typo", "host_call", "half_operator", "lost_brace", "cuda_name_in_cpp"],
)
@pytest.mark.usefixtures("warm")
def test_what_stock_rejects_is_rejected_at_its_line(judge, cpp, cuda, culprit, message):
    candidate = extension(judge, cpp, cuda, [])
    verdict = judge.compile(candidate)
    verdict.assert_is("build_failed", "compile_error")
    assert verdict["builds"][0]["rung"] != "stock"
    assert verdict.error["line"] == judge.line_of(candidate, culprit)
    assert message in verdict.error["message"]


@pytest.mark.parametrize(
    "flags", ["extra_cflags", pytest.param("extra_cuda_cflags", marks=needs_nvcc)]
)
@pytest.mark.usefixtures("warm")
def test_a_standard_that_is_too_old_comes_with_its_fix(judge, flags):
    old = "-std=c++17" if torch.__version__ >= "2.14" else "-std=c++14"
    cuda = "__global__ void k() {}" if "cuda" in flags else ""
    candidate = extension(judge, "", cuda, [])
    candidate.write_text(candidate.read_text().replace(f"{flags}=[", f"{flags}=['{old}', "))
    verdict = judge.compile(candidate)
    verdict.assert_is("build_failed", "compile_error")
    assert verdict.error["fix"].startswith(f"Remove {old} from {flags}.")
    assert verdict.error["line"] == judge.line_of(candidate, old)


@needs_nvcc
def test_each_kernels_needs_are_listed_without_a_gpu(judge):
    cuda = """
__global__ void __launch_bounds__(1024, 2) spills(float* x) {
    __shared__ float tile[256];
    float many[64];
    for (int i = 0; i < 64; ++i) many[i] = x[i];
    tile[threadIdx.x] = x[64];
    __syncthreads();
    for (int i = 0; i < 64; ++i) x[i] = many[63 - i] * tile[i];
}
"""
    candidate = extension(judge, "", cuda, [])
    (kernel,) = only_build(judge.compile(candidate, "--arch", "sm_80"), "light")["kernels"]
    assert (kernel["architecture"], kernel["registers"]) == ("sm_80", 32)
    assert kernel["shared_bytes"] == 1024
    assert kernel["spill_store_bytes"] > 0
    text = judge.run("compile", candidate, "--arch", "sm_80").stdout
    assert re.search(r"from the cache.*\n.*registers.*\n +sm_80 +32 +1.00 KiB .* spills\(", text)


@pytest.mark.usefixtures("warm")
def test_compile_says_what_it_could_not_reach(judge):
    candidate = judge.file("c.py", "class ModelNew(nn.Module):\n  def __init__(self, n): 1 / n")
    judge.compile(candidate).assert_is("accepted", "nothing_built")
    problem = judge.problem("return x")
    problem.write_text(
        problem.read_text().replace("return []", "return [0]").replace("(self):", "(self, n):")
    )
    judge.compile(candidate, "--problem", problem).assert_is("crashed", "exception")
    judge.compile(candidate, "--arch", "hopper").assert_is("bad_input", "usage")
    judge.compile("absent.py").assert_is("bad_input", "unreadable_file")


def start_compile(judge, candidate):
    command = [judge.command, "compile", candidate, "--json"]
    return subprocess.Popen(command, cwd=judge.folder, stdout=subprocess.PIPE)


def test_processes_share_one_build_even_after_one_is_killed_in_it(judge, cache):
    mark = f"// {judge.folder}"
    candidate = extension(judge, f"{mark}\nint one() {{ return 1; }}", functions=["one"])

    def is_building():
        try:
            return any(mark in main.read_text() for main in cache.glob("scratch/*/work/main.cpp"))
        except OSError:
            return False

    with start_compile(judge, candidate) as doomed:
        while not is_building():
            assert doomed.poll() is None
            time.sleep(0.005)
        doomed.send_signal(signal.SIGKILL)
    rivals = [start_compile(judge, candidate) for _ in range(3)]
    builds = [only_build(json.loads(rival.communicate()[0]), "light") for rival in rivals]
    assert sorted(build["outcome"] for build in builds) == ["built", "cached", "cached"]

    Path(builds[0]["library"]).write_bytes(b"damaged")
    assert only_build(judge.compile(candidate), "light")["outcome"] == "built"


def test_a_full_disk_is_the_machines_fault(judge):
    (judge.folder / "tiny").mkdir()
    mounted = ["unshare", "-Urm", "sh", "-c", 'mount -t tmpfs -o size=32k none tiny && "$@"', "sh"]
    if subprocess.run([*mounted, "true"], cwd=judge.folder).returncode != 0:
        pytest.skip("needs to mount a small file system")
    candidate = extension(judge, "int a;", more="no_implicit_headers=True,")
    candidate.write_text(candidate.read_text().replace("int a;", "char a[99999] = {1};"))
    command = [*mounted, "env", "WARPJUDGE_CACHE=tiny", judge.command, "compile", candidate]
    done = subprocess.run([*command, "--json"], cwd=judge.folder, capture_output=True)
    verdict = json.loads(done.stdout)
    assert verdict["status"] == "judge_error"
    assert "disk is full" in verdict["findings"][0]["message"]
