#pragma once

// What nvcc gives host code and a plain C++ compiler does not.

#include <cuda_runtime.h>

#include <cmath>
#include <cstddef>

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): CUDA's names
extern "C" {
unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes = 0,
                                     CUstream_st* stream = nullptr);
cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes, void* stream);
}

// The split has replaced each one in the source. One that remains is in a header, and its kernel
// would silently become a host function.
#undef __global__
#define __global__ warpjudge_cannot_split_a_kernel_in_a_header;
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace warpjudge {

inline void launch(const void* const* stub, void** arguments) {
    dim3 grid;
    dim3 block;
    size_t shared_bytes = 0;
    cudaStream_t stream = nullptr;
    if (__cudaPopCallConfiguration(&grid, &block, &shared_bytes, &stream) != cudaSuccess) return;
    // The result is also left for cudaGetLastError, which is where `<<<>>>` reports.
    static_cast<void>(cudaLaunchKernel(*stub, grid, block, arguments, shared_bytes, stream));
}

}  // namespace warpjudge

// So that `using namespace` of them compiles without their headers.
namespace nvcuda::wmma {}
namespace cooperative_groups {}
namespace cub {}

// Exactly CUDA's overloads: a looser set would accept calls that nvcc finds ambiguous.
#define WARPJUDGE_MIN_MAX(Result, A, B, less, more)               \
    static inline Result min(A first, B second) {                 \
        const Result a = first, b = second;                       \
        return less;                                              \
    }                                                             \
    static inline Result max(A first, B second) {                 \
        const Result a = first, b = second;                       \
        return more;                                              \
    }
#define WARPJUDGE_INTEGERS(Result, A, B) WARPJUDGE_MIN_MAX(Result, A, B, a < b ? a : b, a > b ? a : b)
#define WARPJUDGE_FLOATS(Result, A, B) WARPJUDGE_MIN_MAX(Result, A, B, std::fmin(a, b), std::fmax(a, b))
#define WARPJUDGE_WIDTH(T)                                  \
    WARPJUDGE_INTEGERS(T, T, T)                             \
    WARPJUDGE_INTEGERS(unsigned T, unsigned T, unsigned T)  \
    WARPJUDGE_INTEGERS(unsigned T, T, unsigned T)           \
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
