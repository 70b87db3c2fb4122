#pragma once

// What nvcc gives host code and a plain C++ compiler does not.

// NOLINTBEGIN: CUDA's names, and its choice of headers

// These put the overloads for float in the global namespace, as nvcc does.
#include <math.h>
#include <stdlib.h>

// <cuda_runtime.h> keeps its templates, such as cudaMemcpyToSymbol and cudaFuncSetAttribute, for
// nvcc. So it is read as if by nvcc, once its parts have been read plainly or marked as read.
#include <channel_descriptor.h>
#include <cuda_runtime_api.h>
#include <driver_functions.h>
#include <library_types.h>
#include <vector_functions.h>
#define __HOST_CONFIG_H__
#define __COMMON_FUNCTIONS_H__
#define __DEVICE_FUNCTIONS_H__
#define __DEVICE_LAUNCH_PARAMETERS_H__
#define __CUDACC__
#include <cuda_runtime.h>
#undef __CUDACC__

extern "C" {
unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes = 0,
                                     CUstream_st* stream = nullptr);
cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes, void* stream);
}

// The split has replaced each one in the source. One that remains is in a header, and its kernel
// would silently become a host function.
#undef __global__
#define __global__ warpjudge_cannot_split_a_kernel_in_a_header;
#undef __launch_bounds__
#undef __maxnreg__
#undef __cluster_dims__
#undef __grid_constant__
#define __launch_bounds__(...)
#define __maxnreg__(...)
#define __cluster_dims__(...)
#define __grid_constant__
// NOLINTEND

namespace warpjudge {

/// `stub` is volatile, or the optimizer would conclude that it stays null.
inline void launch(const void* const volatile* stub, void** arguments) {
    dim3 grid;
    dim3 block;
    size_t shared_bytes = 0;
    cudaStream_t stream = nullptr;
    if (__cudaPopCallConfiguration(&grid, &block, &shared_bytes, &stream) != cudaSuccess) return;
    // The result is also left for cudaGetLastError, which is where `<<<>>>` reports.
    static_cast<void>(cudaLaunchKernel(*stub, grid, block, arguments, shared_bytes, stream));
}

}  // namespace warpjudge

// PyTorch declares this only for nvcc. If it moves, the halves disagree and the stock build is
// used.
namespace torch::headeronly {
template <class T>
struct RestrictPtrTraits {
    using PtrType = T* __restrict__;
};
}  // namespace torch::headeronly
namespace at {
using torch::headeronly::RestrictPtrTraits;
}

// So that `using namespace` of them compiles without their headers.
namespace nvcuda::wmma {}
namespace cooperative_groups {}
namespace cub {}

// Exactly CUDA's overloads: a looser set would accept calls that nvcc finds ambiguous.
#define WARPJUDGE_MIN_MAX(Result, A, B, less, more) \
    static inline Result min(A first, B second) {   \
        const Result a = first, b = second;         \
        return less;                                \
    }                                               \
    static inline Result max(A first, B second) {   \
        const Result a = first, b = second;         \
        return more;                                \
    }
#define WARPJUDGE_INTEGERS(Result, A, B) WARPJUDGE_MIN_MAX(Result, A, B, a<b ? a : b, a> b ? a : b)
#define WARPJUDGE_FLOATS(Result, A, B) \
    WARPJUDGE_MIN_MAX(Result, A, B, std::fmin(a, b), std::fmax(a, b))
#define WARPJUDGE_WIDTH(T)                                 \
    WARPJUDGE_INTEGERS(T, T, T)                            \
    WARPJUDGE_INTEGERS(unsigned T, unsigned T, unsigned T) \
    WARPJUDGE_INTEGERS(unsigned T, T, unsigned T)          \
    WARPJUDGE_INTEGERS(unsigned T, unsigned T, T)

WARPJUDGE_WIDTH(int)
WARPJUDGE_WIDTH(long)
WARPJUDGE_WIDTH(long long)
WARPJUDGE_FLOATS(float, float, float)
WARPJUDGE_FLOATS(double, double, double)
WARPJUDGE_FLOATS(double, float, double)
WARPJUDGE_FLOATS(double, double, float)

// nvcc links these from its own library, which computes them so.
static inline double rsqrt(double x) {
    return 1.0 / std::sqrt(x);
}
static inline float rsqrtf(float x) {
    return static_cast<float>(rsqrt(static_cast<double>(x)));
}
