#include "worker/device/compare.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "worker/device/error_pattern.hpp"
#include "worker/device/tensors.hpp"

namespace warpjudge {
namespace {

constexpr double least_noise_on_other_inputs = 0x1p-11;

// Noisy runs are few, so they miss some of the elements that an honest kernel moves.
constexpr double most_strays_per_element = 1e-3;
constexpr double most_jumps_per_unsteady_element = 0.02;

constexpr double most_rms_deviations = 1.25;

bool same_form(const Node& actual, const Node& expected, const Bound& bound) {
    // Callers unpack a list and a tuple alike.
    const auto family = [](Kind kind) { return kind == Kind::list ? Kind::tuple : kind; };
    if (family(actual.kind) != family(expected.kind)) return false;
    if (expected.kind == Kind::tensor) {
        return actual.layout.dtype == expected.layout.dtype &&
               actual.layout.shape == expected.layout.shape;
    }
    if (expected.kind == Kind::real && actual.text != expected.text) {
        const double wanted = std::strtod(expected.text.c_str(), nullptr);
        const double error = std::abs(std::strtod(actual.text.c_str(), nullptr) - wanted);
        return is_finite(wanted) && error <= 2 * tolerance_of(bound) * std::abs(wanted);
    }
    return actual.children == expected.children && actual.text == expected.text;
}

std::map<std::string, const Node*> by_path(const Values& values) {
    std::map<std::string, const Node*> nodes;
    for (const Node& node : values) nodes.emplace(node.path, &node);
    return nodes;
}

/// Below this a GPU may flush a value to zero, or the type has no finer steps.
double least_step_of(DType dtype) {
    if (dtype == DType::float16) return 0x1p-24;
    return dtype == DType::float64 ? DBL_MIN : FLT_MIN;
}

/// All that one tensor is judged by.
struct Limits {
    Allowance allowance;
    double common = 0;  ///< the largest relative error that all elements may share
    bool holds_in_aggregate = false;
    std::optional<Matching> matching;
};

void add_noise(Limits& limits, const Sizes& sizes, DType dtype, const Bound& bound,
               const NoiseLevel& level, const KnownNoise& noise) {
    const double rounding = rounding_of(dtype);
    double of_rms = noise.is_for_other_inputs ? least_noise_on_other_inputs : 0;
    if (!noise.is_measurable) {
        const double assumed =
            std::max(assumed_tolerance(bound.precision), assumed_tolerance(dtype));
        of_rms = std::max(of_rms, 2 * assumed / allowed_deviations);
    }
    limits.allowance.noise = {std::max({level.relative, 1.2 * rounding, of_rms}),
                              std::max({std::max(level.absolute, rounding) * sizes.median,
                                        of_rms * sizes.rms, least_step_of(dtype)})};
    limits.allowance.only_overflow = level.is_overwhelming && noise.is_for_other_inputs;
    limits.common = std::max({level.common, 1.5 * rounding, 1.5 * of_rms});
    limits.holds_in_aggregate = !level.is_overwhelming;
}

Limits limits_for(Device& device, const Node& expected, const Bound& bound,
                  const KnownNoise& noise) {
    const ElementView view = view_of(expected);
    const bool is_whole = !view.is_floating() && !view.is_float8();
    Limits limits;
    Allowance& allowance = limits.allowance;
    if (const auto& matching = limits.matching = bound.matching) {
        allowance.match = matching->is_flashinfers       ? Match::by_larger
                          : matching->allow_negative_inf ? Match::by_sum_or_negative_infinity
                                                         : Match::by_sum;
        allowance.tolerance = {bound.tolerance.value_or(matching->max_rtol),
                               bound.tolerance.value_or(matching->max_atol)};
        return limits;
    }
    if (bound.as_upstream) {
        allowance.as_upstream = true;
        if (!is_whole) allowance.tolerance = {tolerance_of(bound), tolerance_of(bound)};
        return limits;
    }
    if (bound.tolerance && !is_whole)
        allowance.tolerance = {*bound.tolerance, *bound.tolerance * rms_of(device, expected)};
    if (const auto found = noise.measured.find(expected.path); found != noise.measured.end()) {
        allowance.spread = found->second->spread();
        allowance.largest_spread = found->second->largest_spread();
    }
    if (!view.is_floating()) return limits;
    const auto level = noise.levels.find(expected.path);
    add_noise(limits, Sizes(sample_of(device, expected)), view.dtype, bound,
              level != noise.levels.end() ? level->second : NoiseLevel(), noise);
    return limits;
}

bool are_forgivable(const Difference& found, int64_t elements) {
    const auto strays = static_cast<double>(found.wrong - found.jumps);
    const double jumps_left =
        most_jumps_per_unsteady_element * static_cast<double>(found.unsteady) -
        static_cast<double>(found.jumps);
    return found.far == 0 && jumps_left >= 0 &&
           strays <= most_strays_per_element * static_cast<double>(elements) + jumps_left;
}

/// Both limits leave room for chance, which is much among few elements.
bool is_wrong_in_aggregate(const Difference& found, const Limits& limits) {
    if (!limits.holds_in_aggregate || found.weighed == 0) return false;
    const auto count = static_cast<double>(found.weighed);
    const double rms_deviations = allowed_deviations * std::sqrt(found.error_squares / count);
    if (rms_deviations > most_rms_deviations + allowed_deviations / std::sqrt(count)) return true;
    return fabs(found.error_times_value) >
           limits.common * found.value_squares + std::sqrt(found.value_squares);
}

bool has_enough_matches(const Difference& found, const Matching& matching) {
    const auto count = static_cast<double>(std::max<int64_t>(found.finite, 1));
    return found.not_finite == 0 &&
           1 - static_cast<double>(found.wrong) / count >= matching.required_matched_ratio;
}

/// SOL-ExecBench also fails a tensor that is all zeros, or has any error beyond the cap. This gives
/// the absolute error that such a tensor is held to instead, on every element.
std::optional<double> stricter_limit(const Difference& found, const Matching& matching) {
    if (matching.is_flashinfers || !has_enough_matches(found, matching)) return std::nullopt;
    if (found.nonzero == 0 && found.sum_size > 0) return 0;
    return found.max_abs > matching.max_error_cap.value_or(DBL_MAX) ? matching.max_error_cap
                                                                    : std::nullopt;
}

Comparison compare_tensor(Device& device, const Node& actual, const Node& expected,
                          const Limits& limits) {
    Differ differ{view_of(actual), view_of(expected), limits.allowance};
    Difference found = device.reduce(differ);
    const auto stricter = limits.matching ? stricter_limit(found, *limits.matching) : std::nullopt;
    if (stricter) {
        differ.allowance.tolerance = {0, *stricter};
        found = device.reduce(differ);
    }
    Comparison result;
    result.elements = view_of(expected).count;
    const bool forgives = limits.matching ? !stricter && has_enough_matches(found, *limits.matching)
                                          : limits.allowance.spread != nullptr &&
                                                are_forgivable(found, result.elements);
    result.is_wrong_in_aggregate = is_wrong_in_aggregate(found, limits);
    result.wrong_elements = forgives && !result.is_wrong_in_aggregate ? 0 : found.wrong;
    result.not_finite = found.not_finite;
    result.errors = {found.finite, std::min(found.max_abs, DBL_MAX),
                     std::min(found.sum_abs, DBL_MAX), std::min(found.max_rel, DBL_MAX),
                     std::min(found.sum_rel, DBL_MAX)};
    if (result.has_wrong_values())
        result.relative_error = found.sum_abs < found.sum_size ? found.sum_abs / found.sum_size : 1;
    if (const auto& worst = found.worst; worst.index >= 0) {
        const double widening =
            result.wrong_elements == 0 ? std::max(worst.share_of_allowed, 1.0) : 1;
        const double error = fabs(worst.actual - worst.expected);
        result.worst = {expected.path,
                        unravel(worst.index, expected.layout),
                        fmt::format("{:.9g}", worst.actual),
                        fmt::format("{:.9g}", worst.expected),
                        std::min(widening > 1 ? error : worst.allowed, DBL_MAX),
                        worst.share_of_allowed / widening};
    }
    return result;
}

}  // namespace

double tolerance_of(const Bound& bound) {
    if (bound.matching) return bound.tolerance.value_or(bound.matching->max_rtol);
    if (bound.as_upstream)
        return bound.tolerance.value_or(bound.precision == DType::float32 ? 1e-4 : 1e-2);
    return std::max(bound.tolerance.value_or(0), assumed_tolerance(bound.precision));
}

std::optional<std::string> find_mismatch(const Values& actual, const Values& expected,
                                         const Bound& bound) {
    const auto nodes = by_path(actual);
    for (const Node& wanted : expected) {
        const auto found = nodes.find(wanted.path);
        if (found != nodes.end() && same_form(*found->second, wanted, bound)) continue;
        return fmt::format("{} is {}, but the reference gives {}", full_path(wanted.path),
                           found != nodes.end() ? found->second->describe() : "missing",
                           wanted.describe());
    }
    return std::nullopt;
}

Comparison compare(Device& device, const Values& actual, const Values& expected, const Bound& bound,
                   const KnownNoise& noise) {
    Comparison result;
    result.mismatch = find_mismatch(actual, expected, bound);
    if (result.mismatch) return result;
    const auto nodes = by_path(actual);
    for (const Node& wanted : expected) {
        if (wanted.kind != Kind::tensor) continue;
        result.merge(compare_tensor(device, *nodes.at(wanted.path), wanted,
                                    limits_for(device, wanted, bound, noise)));
    }
    return result;
}

Comparison compare_and_explain(Device& device, const Values& actual, const Values& expected,
                               const Bound& bound, const KnownNoise& noise) {
    Comparison result = compare(device, actual, expected, bound, noise);
    if (!result.has_wrong_values()) return result;
    const Node& wanted = *find_node(expected, result.worst.value().path);
    result.pattern = find_error_pattern(device, *find_node(actual, wanted.path), wanted,
                                        limits_for(device, wanted, bound, noise).allowance);
    return result;
}

}  // namespace warpjudge
