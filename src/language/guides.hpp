#pragma once

#include <string_view>

namespace warpjudge {

/// What a model is told when it is to write in a language.
struct Guide {
    std::string_view backend;  ///< the language's name for `--backend`
    std::string_view advice;
    std::string_view example;  ///< for `a * x + 1`; tests judge it
};

inline constexpr Guide cuda_guide{
    "cuda",
    "Build it with `load_inline`, at the top level of the file. Declare each bound function in "
    "`cpp_sources`, launch on PyTorch's current stream, and check every launch.",
    R"py(from torch import nn
from torch.utils.cpp_extension import load_inline

CUDA = r"""
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>

__global__ void affine_kernel(const float* __restrict__ x, float* y, float a, int64_t n) {
    const int64_t i = static_cast<int64_t>(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i] + 1;
}

torch::Tensor affine(torch::Tensor x, double a) {
    x = x.contiguous();
    torch::Tensor y = torch::empty_like(x);
    const int64_t n = x.numel();
    affine_kernel<<<(n + 255) / 256, 256, 0, c10::cuda::getCurrentCUDAStream()>>>(
        x.data_ptr<float>(), y.data_ptr<float>(), a, n);
    C10_CUDA_KERNEL_LAUNCH_CHECK();
    return y;
}
"""
ops = load_inline("affine", cpp_sources="torch::Tensor affine(torch::Tensor x, double a);",
                  cuda_sources=CUDA, functions=["affine"], extra_cuda_cflags=["-O3"])

class ModelNew(nn.Module):
    def forward(self, x, a):
        return ops.affine(x, a)
)py"};

inline constexpr Guide triton_guide{
    "triton",
    "Mask every load and store that could pass a tensor's end. Triton compiles a kernel when it is "
    "first called, so its errors show only when it is run.",
    R"py(import torch
import triton
import triton.language as tl
from torch import nn

@triton.jit
def affine_kernel(x, y, a, n, BLOCK: tl.constexpr):
    i = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + i, a * tl.load(x + i, mask=i < n) + 1, mask=i < n)

class ModelNew(nn.Module):
    def forward(self, x, a):
        x = x.contiguous()
        y = torch.empty_like(x)
        affine_kernel[(triton.cdiv(x.numel(), 1024),)](x, y, a, x.numel(), BLOCK=1024)
        return y
)py"};

inline constexpr Guide tilelang_guide{
    "tilelang",
    "Build each kernel once for a shape and keep it, and pass it contiguous tensors of exactly the "
    "declared shapes and dtypes. Choose tile sizes yourself, since autotuning counts against the "
    "time limit. `T.gemm` rounds float32 to TF32. Errors show only when the kernel is run.",
    R"py(import functools

import tilelang
import tilelang.language as T
import torch
from torch import nn

@functools.cache
@tilelang.jit
def affine_kernel(n, block=1024):
    @T.prim_func
    def affine(x: T.Tensor((n,), "float32"), y: T.Tensor((n,), "float32"), a: T.float32):
        with T.Kernel(T.ceildiv(n, block), threads=256) as b:
            for i in T.Parallel(block):
                if b * block + i < n:
                    y[b * block + i] = a * x[b * block + i] + 1
    return affine

class ModelNew(nn.Module):
    def forward(self, x, a):
        x = x.contiguous()
        y = torch.empty_like(x)
        affine_kernel(x.numel())(x.view(-1), y.view(-1), float(a))
        return y
)py"};

inline constexpr Guide cute_guide{
    "cute",
    "Call `cute.compile` once and keep the result: calling a `@cute.jit` function directly traces "
    "it again each time. Launch on PyTorch's current stream, and guard every access that could "
    "pass a tensor's end. Errors show only when the kernel is run.",
    R"py(import functools

import torch
from cuda.bindings.driver import CUstream
from cutlass import Float32, Int32, Int64, cute
from cutlass.cute.runtime import make_ptr
from torch import nn

@cute.kernel
def affine_kernel(x: cute.Tensor, y: cute.Tensor, a: Float32):
    i = Int64(cute.arch.block_idx()[0]) * 256 + cute.arch.thread_idx()[0]
    if i < cute.size(x):
        y[i] = a * x[i] + 1

@cute.jit
def affine(x: cute.Pointer, y: cute.Pointer, a: Float32, n: Int64, stream: CUstream):
    flat = cute.make_layout(n)
    affine_kernel(cute.make_tensor(x, flat), cute.make_tensor(y, flat), a).launch(
        grid=(Int32((n + 255) // 256), 1, 1), block=(256, 1, 1), stream=stream)

def pointer(address):
    return make_ptr(Float32, address, cute.AddressSpace.gmem)

@functools.cache
def compiled():
    return cute.compile(affine, pointer(0), pointer(0), Float32(0), Int64(0), CUstream(0))

class ModelNew(nn.Module):
    def forward(self, x, a):
        x = x.contiguous()
        y = torch.empty_like(x)
        stream = CUstream(torch.cuda.current_stream().cuda_stream)
        compiled()(pointer(x.data_ptr()), pointer(y.data_ptr()), Float32(a), Int64(x.numel()), stream)
        return y
)py"};

inline constexpr Guide helion_guide{
    "helion",
    "Give every kernel a `config`, with a block size for each tiled dimension: without one, Helion "
    "autotunes for each shape, which counts against the time limit. Only the code inside `hl.tile` "
    "loops becomes a kernel. For float32 products set `dot_precision=\"ieee\"`, as the default is "
    "TF32. Errors show only when the kernel is run.",
    R"py(import helion
import helion.language as hl
import torch
from torch import nn

@helion.kernel(config=helion.Config(block_sizes=[1024], num_warps=4))
def affine(x: torch.Tensor, a: float) -> torch.Tensor:
    y = torch.empty_like(x)
    for tile in hl.tile(x.size(0)):
        y[tile] = a * x[tile] + 1
    return y

class ModelNew(nn.Module):
    def forward(self, x, a):
        return affine(x.contiguous().view(-1), float(a)).view(x.shape)
)py"};

inline constexpr Guide cpu_guide{
    "cpu",
    "Build it with `load_inline`, at the top level of the file. It runs on the CPU, so use no "
    "CUDA. "
    "Pass `-march=native` for this CPU's vectors, and `-fopenmp` for `at::parallel_for`.",
    R"py(from torch import nn
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
torch::Tensor affine(torch::Tensor x, double a) {
    x = x.contiguous();
    torch::Tensor y = torch::empty_like(x);
    const float* in = x.data_ptr<float>();
    float* out = y.data_ptr<float>();
    const float scale = a;
    for (int64_t i = 0, n = x.numel(); i < n; ++i) out[i] = scale * in[i] + 1;
    return y;
}
"""
ops = load_inline("affine", SOURCE, functions=["affine"], extra_cflags=["-O3"])

class ModelNew(nn.Module):
    def forward(self, x, a):
        return ops.affine(x, a)
)py"};

}  // namespace warpjudge
