#pragma once

// 95% intervals by the bootstrap, with a problem as the unit. Each call starts from the same seed
// and sorts what it is given, so equal data give equal intervals. The plain percentile bootstrap is
// too narrow with few problems or few successes, and has no width if there are none.

#include <cstdint>
#include <optional>
#include <vector>

#include "verdict/statistics.hpp"

namespace warpjudge {

inline constexpr double interval_confidence = 0.95;
inline constexpr uint64_t bootstrap_seed = 1;
/// One less than a multiple of 40, so that the 2.5% at each end fall on a draw.
inline constexpr size_t bootstrap_draws = 3999;

/// For the mean of at least one value, by the Bayesian bootstrap. Half a problem is added at each
/// end of `range`, for what the run happened not to meet. If all the values are 0 or 1, as the
/// range is, that gives the Jeffreys interval.
Interval mean_interval(const std::vector<double>& values, Interval range, size_t draws);

/// One problem's samples of a figure.
struct SampleSum {
    double sum = 0;
    double count = 0;

    auto operator<=>(const SampleSum&) const = default;
};

/// With fewer, too many draws repeat a single problem.
inline constexpr size_t fewest_clusters = 5;

/// For the mean of all their samples, by the symmetric bootstrap-t. Empty if the clusters are too
/// few, or too much alike to show a spread.
std::optional<Interval> pooled_mean_interval(std::vector<SampleSum> clusters, size_t draws);

}  // namespace warpjudge
