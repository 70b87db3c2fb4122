// The vector loops, compiled once for each instruction set. A "total" is an accumulator: a float,
// or a double for f64.
#pragma once

#include "core/problem.hpp"

namespace vrank::cpu {

// Rows read side by side: as many streams as hardware prefetchers follow well.
constexpr int64_t group_rows = 8;

// How each value is scaled as it is folded.
struct Factors {
    const void* weights = nullptr;  // Weighted folds: those of the ranks in this call.
    int64_t weight_stride = 1;
    bool narrow_weights = false;  // They are elements, and not totals.
    double sign = 1;              // Extremes: -1 for min.
};

// `rows` runs of `columns` adjacent elements, `pitch` elements apart. Its totals are dense.
struct Patch {
    int64_t columns;
    int64_t rows = 1;
    int64_t pitch = 0;
    int64_t next = columns;  // From the start of a run to that of the one to prefetch after it.
};

struct Kernels {
    // Folds the patch at each of `ranks`, at most group_rows, into totals; on top if `accumulate`.
    void (*fold_patches)(std::span<const void* const> ranks, Patch patch, Factors factors,
                         bool accumulate, void* totals);
    // Folds `ranks` adjacent elements into one total, for each of `columns` runs `pitch` apart.
    void (*fold_runs)(const void* first, int64_t pitch, int64_t ranks, int64_t columns,
                      Factors factors, void* totals);
    // Divides totals and rounds them to adjacent elements.
    void (*finish)(const void* totals, int64_t columns, double divisor, void* out);
};

// The best that this processor can run.
Kernels select_kernels(DType dtype, Fold fold);

}  // namespace vrank::cpu
