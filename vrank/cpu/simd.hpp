// The vector loops, compiled once for each instruction set. A "total" is an accumulator: a float,
// or a double for f64.
#pragma once

#include "core/problem.hpp"

namespace vrank::cpu {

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
};

struct Kernels {
    // Folds the patch at each of `ranks` into totals, on top of them if `accumulate`.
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
