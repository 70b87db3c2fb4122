#pragma once

#include <span>

#include "worker/device/device.hpp"

namespace warpjudge {

/// One element of the candidate's output beside the reference's.
struct Pair {
    double actual = 0;
    double expected = 0;
    bool is_wrong = false;

    double error() const { return actual - expected; }
};

using Pairs = std::vector<Pair>;
using Lines = std::vector<Pairs>;  ///< rows or columns, all of one length

/// The same few rows of both tensors, or the same stretch of them, copied to the host.
struct Excerpt {
    Lines rows;
    std::vector<int64_t> shape;  ///< of the tensor
    int64_t top = 0;             ///< all but the last dimension count together as the row
    int64_t left = 0;
    bool is_whole = false;  ///< it holds whole numbers

    bool has_whole_rows() const { return std::ssize(rows.front()) == shape.back(); }
};

/// Starts a little before the element at `first`. Elements that are not finite count as zeros.
Excerpt excerpt_of(Device& device, const Differ& differ, const std::vector<int64_t>& shape,
                   int64_t first);

Pairs all_of(const Lines& lines);
Pairs wrong_of(Pairs pairs);
Lines columns_of(const Lines& rows);

/// All but the lines that have no wrong element and far smaller errors than the others.
Lines wrong_lines_of(const Lines& lines);

inline double squared(double value) {
    return value * value;
}

template <class Term>
double sum_over(std::span<const Pair> pairs, const Term& term) {
    double sum = 0;
    for (const Pair& pair : pairs) sum += term(pair);
    return sum;
}

double error_squares(std::span<const Pair> pairs);
double actual_squares(std::span<const Pair> pairs);
double expected_squares(std::span<const Pair> pairs);

/// With the mean of each side taken off.
Pairs centred(Pairs pairs);

}  // namespace warpjudge
