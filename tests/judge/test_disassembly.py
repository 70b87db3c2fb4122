"""`compile --disassemble`. The flags are those of test_fast_build.py, whose headers it shares."""

import shutil

import pytest

CUDA = '''
from torch.utils.cpp_extension import load_inline
load_inline("shown", "", r"""
__global__ void copy(const float4* x, float4* y) { y[threadIdx.x] = x[threadIdx.x]; }
extern "C" __global__ void __launch_bounds__(1024, 2) crowded(volatile float* x) {
    float held[64];
    for (int i = 0; i < 64; ++i) held[i] = x[i];
    for (int i = 0; i < 64; ++i) x[i] = held[63 - i];
}
""", functions=[], extra_cflags=["-O3"], extra_cuda_cflags=["-O3"])
'''

# `compile` does not run forward, so this asks Triton itself. Then it spoils a copy of the cubin.
TRITON = """
import pathlib, triton, triton.language as tl
from triton.backends.compiler import GPUTarget

@triton.jit
def twice(x):
    at = x + tl.arange(0, 64)
    tl.store(at, 2 * tl.load(at))

source = triton.compiler.ASTSource(twice, {"x": "*fp64"})
kernel = triton.compile(source, GPUTarget("cuda", 90, 32), {"num_warps": 2})
pathlib.Path(os.environ["TRITON_CACHE_DIR"], "cut.cubin").write_bytes(kernel.asm["cubin"][:99])
"""


@pytest.fixture(autouse=True)
def disassembler(checkup):
    (item,) = (item for item in checkup["items"] if item["name"] == "disassembler")
    if not item["present"]:
        pytest.skip(item["detail"])


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_a_cached_build_has_sass_ptx_widths_and_spills(judge, shared_judge):
    candidate = judge.candidate("return x", top=CUDA)
    assert shared_judge.compile(candidate, arch="sm_90").disassembly is None
    verdict = shared_judge.compile(candidate, arch="sm_90", disassemble=True)
    assert verdict.builds[0]["outcome"] == "cached"
    assert verdict.disassembly["missing"] == []

    copy, crowded = verdict.disassembly["kernels"]
    assert (copy["name"], copy["extension"]) == ("copy(float4 const*, float4*)", "shown")
    assert copy["mix"]["global_loads_by_bytes"] == {"16": 1}
    assert "LDG.E.128" in copy["sass"]
    assert "ld.global.v4" in copy["ptx"]
    assert copy["mix"]["local_stores"] == copy["resources"]["spill_store_bytes"] == 0
    assert crowded["mix"]["global_stores_by_bytes"] == {"4": 64}
    assert crowded["mix"]["local_stores"] > 0
    assert crowded["resources"]["spill_store_bytes"] > 0


def test_tritons_kernels_are_shown_beside_what_could_not_be_read(judge):
    pytest.importorskip("triton")
    done = judge.run("compile", judge.candidate("return x", top=TRITON), "--disassemble")
    assert done.returncode == 0, done.stdout
    title = "twice [sm_90a, Triton, num_warps=2, num_stages=3]"
    for part in (f"SASS of {title}", f"PTX of {title}", "global loads   1 of 8 B", "1 fp64"):
        assert part in done.stdout
    assert "Some SASS is missing" in done.stdout
