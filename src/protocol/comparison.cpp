#include "protocol/comparison.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <limits>

#include "base/text.hpp"

namespace warpjudge {
namespace {

double saturating_sum(double a, double b) {
    return std::min(a + b, std::numeric_limits<double>::max());
}

}  // namespace

std::string WorstElement::place() const {
    if (index.empty()) return full_path(path);
    return fmt::format("{}[{}]", full_path(path), fmt::join(index, ", "));
}

void Comparison::merge(const Comparison& other) {
    const auto rank = [](const Comparison& one) {
        return std::pair(one.has_wrong_values(), one.worst ? one.worst->share_of_allowed : -1);
    };
    if (rank(other) > rank(*this)) {
        worst = other.worst;
        pattern = other.pattern;
    }
    if (!mismatch) mismatch = other.mismatch;
    if (!objection) objection = other.objection;
    excused_elements += other.excused_elements;
    elements += other.elements;
    wrong_elements += other.wrong_elements;
    not_finite += other.not_finite;
    is_wrong_in_aggregate = is_wrong_in_aggregate || other.is_wrong_in_aggregate;
    relative_error = std::max(relative_error, other.relative_error);
    errors.count += other.errors.count;
    errors.max_abs = std::max(errors.max_abs, other.errors.max_abs);
    errors.sum_abs = saturating_sum(errors.sum_abs, other.errors.sum_abs);
    errors.max_rel = std::max(errors.max_rel, other.errors.max_rel);
    errors.sum_rel = saturating_sum(errors.sum_rel, other.errors.sum_rel);
    used_float64 = used_float64 || other.used_float64;
    tied_elements += other.tied_elements;
    wrong_upstream += other.wrong_upstream;
}

std::string Comparison::describe_failure() const {
    if (mismatch) return *mismatch + ".";
    const std::string by_checker =
        objection ? "problem's own checker rejects it: " + *objection + "." : "";
    if (objection && !has_wrong_values()) return "the " + by_checker;
    const WorstElement& one = worst.value();
    const std::string extent =
        wrong_elements > 0
            ? fmt::format("{} of {} {} wrong", wrong_elements, count_of(elements, "element"),
                          wrong_elements == 1 ? "is" : "are")
            : "each element is close, but together they are further off than rounding explains";
    const bool has_pattern = pattern && !pattern->description.empty();
    return fmt::format("{}. The worst is {}: {} instead of {}, where the error may be {:.2g}.{}{}",
                       extent, one.place(), one.actual, one.expected, one.allowed_error,
                       has_pattern ? " " + pattern->description : "",
                       objection ? " The " + by_checker : "");
}

}  // namespace warpjudge
