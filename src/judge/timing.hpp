#pragma once

#include "judge/contest.hpp"
#include "judge/verdict.hpp"

namespace warpjudge {

struct TimingOptions {
    double budget_s = 0;  ///< as CheckOptions::timing_budget_s
    /// Told when other verdicts' workers may start and end on the GPU, and when that must stop.
    std::function<void(bool allowed)> allow_chores;
};

/// Times both sides on the last trial's inputs, in alternating blocks: first call time, then on a
/// GPU device time. Throws Rejection if a timed call turns out wrong, and adds a finding for
/// whatever it could not measure or verify.
Timing time_both_sides(Contest& contest, const TimingOptions& options, Verdict& verdict);

}  // namespace warpjudge
