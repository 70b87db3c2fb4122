#pragma once

// One tensor set beside another, element by element, on the CPU and the GPU alike.

#include "worker/device/elements.hpp"

namespace warpjudge {

/// An element may be off by this many standard deviations of the noise.
constexpr double allowed_deviations = 3;

/// Or by this many times the most that a noisy run has moved it.
constexpr double allowed_spreads = 2;

/// `relative * |expected| + absolute`, or the larger of the two.
struct Scale {
    double relative = 0;
    double absolute = 0;
};

/// SOL-ExecBench's and FlashInfer-Bench's tests of an element, by `Allowance::tolerance` alone.
enum class Match : uint8_t { none, by_sum, by_sum_or_negative_infinity, by_larger };

/// The errors that one tensor's elements are allowed.
struct Allowance {
    Scale noise;                    ///< one standard deviation; the larger term counts
    Scale tolerance;                ///< on top of that; both terms count
    const float* spread = nullptr;  ///< for each element, if there have been noisy runs
    double largest_spread = 0;      ///< of the finite ones
    bool only_overflow = false;     ///< any finite value will do
    bool as_upstream = false;  ///< the tolerance is of the actual element, and NaN never matches
    Match match = Match::none;
};

struct Difference {
    struct Element {
        int64_t index = -1;
        double actual = 0;
        double expected = 0;
        double allowed = 0;
        double share_of_allowed = -1;
    };

    int64_t wrong = 0;
    int64_t jumps = 0;       ///< the wrong ones that are off by over twice what is allowed
    int64_t far = 0;         ///< those that are off by more than noise has moved any element
    int64_t not_finite = 0;  ///< those that are NaN or infinite, for a finite element
    int64_t unsteady = 0;    ///< elements that noise moves far more than most, as at a step
    int64_t nonzero = 0;     ///< among the actual ones; only a Match counts these
    int64_t finite = 0;      ///< on both sides; the errors are over these
    double sum_size = 0;     ///< of the expected elements
    double max_abs = 0;
    double sum_abs = 0;
    double max_rel = 0;
    double sum_rel = 0;
    // Errors and expected values in units of what noise allows, but for elements that are 0 in
    // both:
    int64_t weighed = 0;
    double error_squares = 0;
    double error_times_value = 0;
    double value_squares = 0;
    Element worst;  ///< the first, among equals

    WARPJUDGE_ANYWHERE void merge(const Difference& other) {
        wrong += other.wrong;
        jumps += other.jumps;
        far += other.far;
        not_finite += other.not_finite;
        unsteady += other.unsteady;
        nonzero += other.nonzero;
        finite += other.finite;
        sum_size += other.sum_size;
        max_abs = larger(max_abs, other.max_abs);
        sum_abs += other.sum_abs;
        max_rel = larger(max_rel, other.max_rel);
        sum_rel += other.sum_rel;
        weighed += other.weighed;
        error_squares += other.error_squares;
        error_times_value += other.error_times_value;
        value_squares += other.value_squares;
        const double lead = other.worst.share_of_allowed - worst.share_of_allowed;
        if (lead > 0 || (lead == 0 && other.worst.index < worst.index)) worst = other.worst;
    }
};

/// NaN and infinities must match exactly, and so must whole numbers that no noisy run has changed.
struct Differ {
    using Result = Difference;
    ElementView actual;
    ElementView expected;
    Allowance allowance;

    WARPJUDGE_ANYWHERE int64_t count() const { return expected.count; }

    WARPJUDGE_ANYWHERE void assume_dense(DType dtype) {
        actual.assume_dense(dtype);
        expected.assume_dense(dtype);
    }

    WARPJUDGE_ANYWHERE Difference of(int64_t index) const {
        Difference one;
        add(index, one);
        return one;
    }

    /// Indices must rise from call to call.
    WARPJUDGE_ANYWHERE void add(int64_t index, Difference& found) const {
        const double spread = allowance.spread != nullptr ? allowance.spread[index] : 0;
        if (!is_finite(spread)) return;  // the reference itself has no one answer here
        const uint64_t actual_bits = actual.bits(index);
        const uint64_t expected_bits = expected.bits(index);
        const double got = actual.value(actual_bits);
        const double wanted = expected.value(expected_bits);
        if (allowance.match != Match::none) return found.merge(by_match(index, got, wanted));
        const double error = fabs(got - wanted);
        const bool is_whole = !expected.is_floating() && !expected.is_float8();

        const double size = is_finite(wanted) ? fabs(allowance.as_upstream ? got : wanted) : 0;
        const double deviation = larger(allowance.noise.relative * size, allowance.noise.absolute);
        const double tolerated = allowance.tolerance.relative * size + allowance.tolerance.absolute;
        const double by_noise =
            is_whole ? (spread > 0 ? allowance.largest_spread : 0)
                     : larger(allowed_deviations * deviation, allowed_spreads * spread);
        const double allowed = is_finite(wanted) ? by_noise + tolerated : 0;

        // Nearly every element is neither wrong nor the worst so far, and is spared a division.
        const bool is_unremarkable =
            found.worst.index >= 0 && is_finite(error) &&
            (is_whole ? actual_bits == expected_bits
                      : error <= allowed && error <= found.worst.share_of_allowed * allowed);
        if (!is_unremarkable) {
            const bool both_nan = got != got && wanted != wanted && !allowance.as_upstream;
            const bool same = is_whole ? actual_bits == expected_bits : got == wanted || both_nan;
            judge({index, got, wanted, allowed}, same, found);
        }
        found.unsteady += spread > 2 * allowed_deviations * deviation ? 1 : 0;
        if (!is_finite(error)) return;
        const double relative_error = error * rough_inverse(larger(fabs(wanted), 1e-12));
        ++found.finite;
        found.sum_size += fabs(wanted);
        found.max_abs = larger(found.max_abs, error);
        found.sum_abs += error;
        found.max_rel = larger(found.max_rel, relative_error);
        found.sum_rel += relative_error;
        if (deviation == 0 || (got == 0 && wanted == 0)) return;
        const double unit = rough_inverse(by_noise);
        const double excess =
            copysign(fmin(larger(error - tolerated, 0) * unit, 1.0), got - wanted);
        const double value = wanted * unit;
        ++found.weighed;
        found.error_squares += excess * excess;
        found.error_times_value += excess * value;
        found.value_squares += value * value;
    }

    WARPJUDGE_ANYWHERE void judge(Difference::Element one, bool same, Difference& found) const {
        const double error = fabs(one.actual - one.expected);
        const bool overflows = is_finite(one.expected) && !is_finite(one.actual);
        const bool passes = same || (allowance.only_overflow && !overflows);
        const double ratio = passes ? 0 : error / one.allowed;
        const double share = one.share_of_allowed = is_finite(ratio) ? ratio : DBL_MAX;
        const bool is_near = error <= one.allowed + allowed_spreads * allowance.largest_spread;
        found.wrong += share > 1 ? 1 : 0;
        found.jumps += share > 2 ? 1 : 0;
        found.far += share > 1 && !is_near ? 1 : 0;
        found.not_finite += overflows ? 1 : 0;
        if (share > found.worst.share_of_allowed) found.worst = one;
    }

    /// Here `not_finite` counts the elements that fail their tensor, however few they are.
    WARPJUDGE_ANYWHERE Difference by_match(int64_t index, double got, double wanted) const {
        const double error = fabs(got - wanted);
        if (!is_finite(error)) {
            const bool is_forgiven = allowance.match == Match::by_larger
                                         ? is_finite(got)
                                         : allowance.match == Match::by_sum_or_negative_infinity &&
                                               got == wanted && got < 0;
            if (is_forgiven) return {.nonzero = 1, .worst = {}};
            return {.wrong = 1,
                    .not_finite = 1,
                    .nonzero = 1,
                    .worst = {index, got, wanted, 0, DBL_MAX}};
        }
        const Scale& tolerance = allowance.tolerance;
        const double relative = tolerance.relative * fabs(wanted);
        const double allowed = allowance.match == Match::by_larger
                                   ? larger(relative, tolerance.absolute)
                                   : relative + tolerance.absolute;
        const double share = error == 0 ? 0 : fmin(error / allowed, DBL_MAX);
        const double relative_error = error / larger(fabs(wanted), 1e-12);
        return {.wrong = error > allowed ? 1 : 0,
                .nonzero = got != 0 ? 1 : 0,
                .finite = 1,
                .sum_size = fabs(wanted),
                .max_abs = error,
                .sum_abs = error,
                .max_rel = relative_error,
                .sum_rel = relative_error,
                .worst = {index, got, wanted, allowed, share}};
    }
};

struct Widest {
    double spread = 0;  ///< of the finite ones

    WARPJUDGE_ANYWHERE void merge(const Widest& other) { spread = larger(spread, other.spread); }
};

/// Raises each element's spread to its distance from another run's.
struct Widen {
    using Result = Widest;
    ElementView other;
    ElementView expected;
    float* spread = nullptr;
    double weight = 1;
    bool may_be_unwritten = false;  ///< the other run has filled new memory with ones

    WARPJUDGE_ANYWHERE int64_t count() const { return expected.count; }

    WARPJUDGE_ANYWHERE void add(int64_t index, Widest& widest) const {
        const double moved = other.at(index);
        const double wanted = expected.at(index);
        if (moved == wanted || (moved != moved && wanted != wanted)) return;
        const bool is_whole = !expected.is_floating() && !expected.is_float8();
        if (!is_finite(wanted) || (may_be_unwritten && (is_whole || moved != moved))) {
            spread[index] = INFINITY;
        } else if (is_finite(moved)) {
            const double distance = weight * fabs(moved - wanted);
            spread[index] =
                fmaxf(spread[index], static_cast<float>(fmin(distance, double{FLT_MAX})));
            widest.merge({distance});
        }
    }
};

/// Where the wrong elements are. All but the last dimension count together as the row.
struct Whereabouts {
    static constexpr int grid_rows = 32;
    static constexpr int grid_columns = 64;

    struct Range {
        int64_t first = INT64_MAX;
        int64_t last = -1;
        uint64_t bits_in_all = ~uint64_t{0};
        uint64_t bits_in_any = 0;

        WARPJUDGE_ANYWHERE void add(int64_t at) {
            merge({at, at, static_cast<uint64_t>(at), static_cast<uint64_t>(at)});
        }

        WARPJUDGE_ANYWHERE void merge(const Range& other) {
            first = other.first < first ? other.first : first;
            last = other.last > last ? other.last : last;
            bits_in_all &= other.bits_in_all;
            bits_in_any |= other.bits_in_any;
        }
    };

    static constexpr int most_axes = 5;  ///< the last ones; any before them count as the first

    int64_t wrong = 0;
    int64_t zeros = 0;  ///< among the wrong ones, as are the next
    int64_t not_finite = 0;
    int64_t negated = 0;
    Range flat;
    Range axes[most_axes];
    uint64_t grid[grid_rows] = {};

    WARPJUDGE_ANYWHERE void merge(const Whereabouts& other) {
        wrong += other.wrong;
        zeros += other.zeros;
        not_finite += other.not_finite;
        negated += other.negated;
        flat.merge(other.flat);
        for (int axis = 0; axis < most_axes; ++axis) axes[axis].merge(other.axes[axis]);
        for (int row = 0; row < grid_rows; ++row) grid[row] |= other.grid[row];
    }
};

struct Locate {
    using Result = Whereabouts;
    Differ differ;
    int64_t shape[Whereabouts::most_axes] = {};  ///< with leading ones
    double least_share = 1;                      ///< of what is allowed

    WARPJUDGE_ANYWHERE int64_t count() const { return differ.count(); }

    /// The cell of an axis with `size` places. A short axis has one for each.
    WARPJUDGE_ANYWHERE static int64_t cell_of(int64_t place, int64_t size, int64_t cells) {
        return size <= cells ? place : place * cells / size;
    }

    WARPJUDGE_ANYWHERE void add(int64_t index, Whereabouts& found) const {
        const Difference::Element one = differ.of(index).worst;
        if (one.share_of_allowed <= least_share) return;
        ++found.wrong;
        found.zeros += one.actual == 0 ? 1 : 0;
        found.not_finite += is_finite(one.actual) ? 0 : 1;
        found.negated += fabs(one.actual + one.expected) <= one.allowed ? 1 : 0;
        found.flat.add(index);
        const int64_t columns = shape[Whereabouts::most_axes - 1];
        found.grid[cell_of(index / columns, count() / columns, Whereabouts::grid_rows)] |=
            uint64_t{1} << cell_of(index % columns, columns, Whereabouts::grid_columns);
        for (int axis = Whereabouts::most_axes - 1; axis >= 0; index /= shape[axis--])
            found.axes[axis].add(index % shape[axis]);
    }
};

}  // namespace warpjudge
