#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "protocol/values.hpp"

namespace warpjudge {

/// How SOL-ExecBench or FlashInfer-Bench compare. The names are those of a workload's `tolerance`.
struct Matching {
    /// An element may be off by the larger of the two tolerances, and not by their sum. Where the
    /// reference is not finite, any finite value will do.
    bool is_flashinfers = false;
    double max_atol = 0.01;
    double max_rtol = 0.01;
    double required_matched_ratio = 1;  ///< of each tensor's elements
    std::optional<double> max_error_cap{};
    bool allow_negative_inf = false;  ///< where both sides have it
};
WARPJUDGE_JSON(Matching, is_flashinfers, max_atol, max_rtol, required_matched_ratio, max_error_cap,
               allow_negative_inf)

/// What the user has asked of a comparison. worker/device/compare.hpp has the rule.
struct Bound {
    Bound(DType precision = DType::float32) : precision(precision) {}

    DType precision;                   ///< the narrowest type that the problem computes in
    std::optional<double> tolerance;   ///< is allowed on top of the noise
    bool as_upstream = false;          ///< KernelBench's `allclose` in place of our rule
    bool by_checker = false;           ///< the problem's own checker alone, where it has one
    std::optional<Matching> matching;  ///< with `as_upstream`, in place of that `allclose`
};
WARPJUDGE_JSON(Bound, precision, tolerance, as_upstream, by_checker, matching)

/// How far noise in the reference's arithmetic moves a typical element of one output.
struct NoiseLevel {
    double relative = 0;  ///< the standard deviation, as a share of the element's own size
    double absolute = 0;  ///< the least one, as a share of the median element's size
    double common = 0;    ///< the largest relative error that all elements may share

    /// Whether the noise is of the size of the output, which then says little.
    bool is_overwhelming = false;
};
WARPJUDGE_JSON(NoiseLevel, relative, absolute, common, is_overwhelming)

using NoiseLevels = std::map<std::string, NoiseLevel>;  ///< by the output's path

/// The element that is furthest off, as a multiple of the error that it was allowed.
struct WorstElement {
    std::string path;  ///< of its tensor within the output
    std::vector<int64_t> index;
    std::string actual;  ///< as text, since JSON has no NaN
    std::string expected;
    double allowed_error = 0;
    double share_of_allowed = 0;  ///< above 1 is wrong

    /// "output[1][3, 7]".
    std::string place() const;
};
WARPJUDGE_JSON(WorstElement, path, index, actual, expected, allowed_error, share_of_allowed)

/// Errors against the reference, over the elements that are finite on both sides.
struct Errors {
    int64_t count = 0;
    double max_abs = 0;
    double sum_abs = 0;
    double max_rel = 0;
    double sum_rel = 0;

    double mean_abs() const { return sum_abs / static_cast<double>(count); }
    double mean_rel() const { return sum_rel / static_cast<double>(count); }
};
WARPJUDGE_JSON(Errors, count, max_abs, sum_abs, max_rel, sum_rel)

/// What the errors in the worst element's tensor look like.
struct ErrorPattern {
    std::string description;  ///< whole sentences; empty if nothing stands out
    std::string fix;
    int64_t rows = 0;  ///< of the tensor, with all but its last dimension taken together
    int64_t columns = 0;
    std::vector<std::string> cells;  ///< a coarse grid, with '#' where any element is wrong
};
WARPJUDGE_JSON(ErrorPattern, description, fix, rows, columns, cells)

/// How one output, or several, compared with the reference's.
struct Comparison {
    /// Set where nesting, a shape, a dtype or a scalar differs; the elements are then not compared.
    std::optional<std::string> mismatch;
    int64_t elements = 0;
    int64_t wrong_elements = 0;
    int64_t not_finite = 0;  ///< among those, NaN or infinity for a finite element
    bool is_wrong_in_aggregate = false;
    double relative_error = 0;  ///< of the tensor that is furthest off, as a whole
    Errors errors;
    std::optional<WorstElement> worst;
    std::optional<ErrorPattern> pattern;
    bool used_float64 = false;
    int64_t tied_elements = 0;   ///< indices that differ, but point at equal values
    int64_t wrong_upstream = 0;  ///< by KernelBench's `allclose`, where that was asked too
    std::optional<std::string> objection;  ///< of the problem's own checker
    int64_t excused_elements = 0;  ///< beyond our bound, where that checker decides and accepts

    bool has_wrong_values() const { return wrong_elements > 0 || is_wrong_in_aggregate; }
    bool passed() const { return !mismatch && !objection && !has_wrong_values(); }
    void merge(const Comparison& other);

    /// What is wrong in one that did not pass, from the middle of a sentence on.
    std::string describe_failure() const;
};
WARPJUDGE_JSON(Comparison, mismatch, elements, wrong_elements, not_finite, is_wrong_in_aggregate,
               relative_error, errors, worst, pattern, used_float64, tied_elements, wrong_upstream,
               objection, excused_elements)

/// What became of the lowest bits of float32 values on their way through a candidate.
enum class LowBits : uint8_t {
    unseen,  ///< they do not show in the reference's output either
    kept,
    unconfirmed,  ///< they seem lost, but there is no float64 result to be sure by
    lost_inside,
    lost_on_input,
    lost_on_output,
};

}  // namespace warpjudge
