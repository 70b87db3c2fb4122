// Reductions over virtual ranks: R tensors of one shape in, one tensor of that shape out.
//
//   float x[2][3] = {{1, 2, 3}, {3, 4, 5}}, y[3];
//   vrank::reduce({vrank::Op::mean, vrank::DType::f32, vrank::Stacked{x, {{2, 3}}}},
//                 {y, {{3}}}, vrank::Cpu{});  // y is {2, 3, 4}
//
// f16 and bf16 accumulate in f32 and round once. The order of additions depends only on the
// layout, its 16-byte alignment and the model of processor, so a call repeats bit for bit.
//
// A bad argument throws std::invalid_argument (std::out_of_range for an axis) before anything is
// written. A failed CUDA call throws std::runtime_error.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <variant>
#include <vector>

struct CUstream_st;

namespace vrank {

enum class DType { f16, bf16, f32, f64 };

constexpr int element_bytes(DType dtype) {
    if (dtype == DType::f64) return 8;
    return dtype == DType::f32 ? 4 : 2;
}

// NaN propagates through all four. Over zero ranks, sum is 0, mean is NaN, and max and min throw.
enum class Op { sum, mean, max, min };

struct Layout {
    std::vector<int64_t> shape;
    std::vector<int64_t> strides = {};  // In elements, none negative. Empty means row-major.
};

// One tensor whose axis `dim` counts the ranks. A negative `dim` counts from the end.
struct Stacked {
    void* data;
    Layout layout;
    int64_t dim = 0;
};

// One tensor for each rank, all with the same layout.
struct Separate {
    std::vector<void*> data;
    Layout layout;
};

// One adjacent value for each rank, on the ranks' device. Its type is theirs, or f32 if theirs is
// narrower. A weighted mean divides by the sum of the weights.
struct Weights {
    const void* data = nullptr;
    DType dtype = DType::f32;
};

struct Reduction {
    Op op;
    DType dtype;
    std::variant<Stacked, Separate> ranks;
    Weights weights = {};  // Optional, for sum and mean.
};

// Has the shape of one rank and the same dtype, and shares no memory with ranks or weights.
struct Output {
    void* data;
    Layout layout;
};

struct Cpu {
    int threads = 1;  // An upper limit. It has no effect on the result.
};

// Work is queued on `stream`, which belongs to the current device. Nothing synchronises, and a
// call may be captured in a graph.
struct Cuda {
    CUstream_st* stream = nullptr;
    // Returns 16-byte aligned device memory that stays valid for work queued on `stream` during
    // the call. Used at most once, for tall inputs and long lists. The default is cudaMallocAsync.
    std::function<void*(size_t bytes)> allocate_scratch = {};
};

using Device = std::variant<Cpu, Cuda>;

int64_t rank_count(const Reduction& reduction);
std::vector<int64_t> result_shape(const Reduction& reduction);

void reduce(const Reduction& reduction, const Output& output, const Device& device);

// Overwrites every rank with the result.
void all_reduce(const Reduction& reduction, const Device& device);

// Whether this build has the CUDA kernels. Without them, a Cuda device throws.
bool built_with_cuda();

}  // namespace vrank
