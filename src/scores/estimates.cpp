#include "scores/estimates.hpp"

#include <algorithm>
#include <cmath>

namespace warpjudge {
namespace {

constexpr Interval range_of_shares{0, 1};
/// A speedup has no limit, so its range ends at this times the best that was seen. With less, the
/// intervals of runs with few fast kernels are too low.
constexpr double unseen_speedup_factor = 3;

/// The added half problems would leave out a score of 0% or 100%.
Estimate estimate_within(double value, const Interval& interval) {
    return {value, Interval{std::min(interval.low, value), std::max(interval.high, value)}};
}

Interval exponential_of(const Interval& logarithms) {
    return {std::exp(logarithms.low), std::exp(logarithms.high)};
}

template <class Figure>
std::vector<double> figures_of(Estimator::Problems problems, Figure figure) {
    std::vector<double> figures(problems.size());
    std::ranges::transform(problems, figures.begin(), figure);
    return figures;
}

template <class Figure>
std::vector<double> differences_of(Estimator::Problems first, Estimator::Problems second,
                                   Figure figure) {
    std::vector<double> differences(first.size());
    for (size_t i = 0; i < first.size(); ++i) differences[i] = figure(first[i]) - figure(second[i]);
    return differences;
}

double greatest_size(const std::vector<double>& values) {
    return std::abs(std::ranges::max(values, {}, [](double value) { return std::abs(value); }));
}

template <class Transform>
std::vector<SampleSum> clusters_of(Estimator::Problems problems,
                                   std::vector<double> Attempts::*samples, Transform transform) {
    std::vector<SampleSum> clusters;
    for (const Attempts& problem : problems) {
        SampleSum cluster;
        for (const double sample : problem.*samples) {
            cluster.sum += transform(sample);
            ++cluster.count;
        }
        if (cluster.count > 0) clusters.push_back(cluster);
    }
    return clusters;
}

}  // namespace

Estimate Estimator::fast_p(Problems problems, double p) const {
    const std::optional<double> value = warpjudge::fast_p(problems, p);
    if (!value) return {};
    const auto shares = figures_of(problems, [&](auto& one) { return one.share_above(p); });
    return estimate_within(*value, mean_interval(shares, range_of_shares, draws));
}

Estimate Estimator::pass_at_k(Problems problems, size_t k) const {
    const std::optional<double> value = warpjudge::pass_at_k(problems, k);
    if (!value) return {};
    const auto chances =
        figures_of(problems, [&](auto& one) { return one.chance_of_one_correct(k); });
    return estimate_within(*value, mean_interval(chances, range_of_shares, draws));
}

Estimate Estimator::speedup_at_k(Problems problems, size_t k) const {
    const std::optional<double> value = warpjudge::speedup_at_k(problems, k);
    if (!value) return {};
    const auto gains = figures_of(problems, [&](auto& one) { return one.log_of_best_speedup(k); });
    const Interval range{0, greatest_size(gains) + std::log(unseen_speedup_factor)};
    return estimate_within(*value, exponential_of(mean_interval(gains, range, draws)));
}

Estimate Estimator::geometric_mean_speedup(Problems problems) const {
    const std::optional<Interval> logarithms = pooled_mean_interval(
        clusters_of(problems, &Attempts::speedups, [](double ratio) { return std::log(ratio); }),
        draws);
    Estimate estimate{warpjudge::geometric_mean_speedup(problems), std::nullopt};
    // Nearly equal speedups with an outlier can give an interval that no double holds.
    if (logarithms && std::isfinite(std::exp(std::max(-logarithms->low, logarithms->high))))
        estimate.interval = exponential_of(*logarithms);
    return estimate;
}

Estimate Estimator::mean_speed_of_light(Problems problems) const {
    const std::optional<double> value = warpjudge::mean_speed_of_light(problems);
    const std::optional<Interval> interval = pooled_mean_interval(
        clusters_of(problems, &Attempts::speeds_of_light, std::identity()), draws);
    if (!value || !interval) return {value, std::nullopt};
    return estimate_within(*value, {std::max(interval->low, 0.0), std::min(interval->high, 1.0)});
}

Estimate Estimator::fast_p_difference(Problems first, Problems second, double p) const {
    const std::optional<double> of_first = warpjudge::fast_p(first, p);
    const std::optional<double> of_second = warpjudge::fast_p(second, p);
    if (!of_first || !of_second) return {};
    const auto differences =
        differences_of(first, second, [&](auto& one) { return one.share_above(p); });
    // With several samples two models rarely differ by all of a problem, so half problems at -1 and
    // 1 would make the interval too wide.
    const double greatest = greatest_size(differences);
    const double reach = greatest > 0 ? greatest : 1;
    return estimate_within(*of_first - *of_second,
                           mean_interval(differences, {-reach, reach}, draws));
}

Estimate Estimator::speedup_at_1_ratio(Problems first, Problems second) const {
    const std::optional<double> of_first = warpjudge::speedup_at_k(first, 1);
    const std::optional<double> of_second = warpjudge::speedup_at_k(second, 1);
    if (!of_first || !of_second) return {};
    const double ratio = *of_first / *of_second;
    const auto differences =
        differences_of(first, second, [](auto& one) { return one.log_of_best_speedup(1); });
    const double reach = greatest_size(differences);
    if (reach == 0) return {ratio, std::nullopt};
    return estimate_within(ratio,
                           exponential_of(mean_interval(differences, {-reach, reach}, draws)));
}

}  // namespace warpjudge
