// A reduction after checking, in the one form that both back ends plan from.
#pragma once

#include <optional>
#include <span>

#include "vrank/vrank.hpp"

namespace vrank {

constexpr DType accumulator_dtype(DType dtype) {
    return dtype == DType::f64 ? DType::f64 : DType::f32;
}

// How ranks are combined. One kernel serves both extremes, since min(x) = -max(-x).
enum class Fold { sum, weighted, extreme };

// An axis that survives the reduction. Strides count elements.
struct Axis {
    int64_t size;
    int64_t in_stride;
    int64_t out_stride;

    bool operator==(const Axis&) const = default;
};

struct Problem {
    Op op;
    DType dtype;
    int64_t ranks = 0;
    void* in = nullptr;  // Rank r starts at in + r * rank_stride, or else at rank_table[r].
    int64_t rank_stride = 0;
    std::span<void* const> rank_table = {};
    Weights weights = {};
    void* out = nullptr;
    bool in_place = false;  // The result goes to every rank, and not to `out`.
    // Merged where possible and sorted by input stride; never empty. The first axis counts
    // "columns", and the others together count "rows".
    std::vector<Axis> axes = {};

    const Axis& columns() const { return axes.front(); }
    Axis second_axis() const { return axes.size() > 1 ? axes[1] : Axis{1, 0, 0}; }
    int64_t rows() const;
    int64_t outputs() const { return rows() * columns().size; }
    int64_t input_bytes() const { return ranks * outputs() * element_bytes(dtype); }
    bool is_stacked() const { return rank_table.empty(); }
    bool is_weighted() const { return weights.data != nullptr; }
    bool has_narrow_weights() const { return element_bytes(weights.dtype) == 2; }
    Fold fold() const;
};

// Throws if the arguments are bad. A null `output` means in place. The result points into
// `reduction`, and is empty if there is nothing to write.
std::optional<Problem> make_problem(const Reduction& reduction, const Output* output);

}  // namespace vrank
