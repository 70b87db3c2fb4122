#pragma once

// Scores with their intervals. bench/interval_coverage.cpp measures how often those hold the truth.

#include "scores/attempts.hpp"
#include "scores/bootstrap.hpp"

namespace warpjudge {

struct Estimate {
    std::optional<double> value;
    std::optional<Interval> interval;  ///< holds the value; unset if the data show no spread

    /// Whether it has an interval, which leaves that out.
    bool rules_out(double other) const {
        return interval && (other < interval->low || other > interval->high);
    }
};

/// Each function gives the score of its name in attempts.hpp.
struct Estimator {
    using Problems = std::span<const Attempts>;

    Estimate fast_p(Problems problems, double p) const;
    Estimate pass_at_k(Problems problems, size_t k) const;
    Estimate speedup_at_k(Problems problems, size_t k) const;
    Estimate geometric_mean_speedup(Problems problems) const;
    Estimate mean_speed_of_light(Problems problems) const;

    // Of two models, on the same problems in the same order:
    Estimate fast_p_difference(Problems first, Problems second, double p) const;
    Estimate speedup_at_1_ratio(Problems first, Problems second) const;

    size_t draws = bootstrap_draws;
};

}  // namespace warpjudge
