#pragma once

#include "judge/contest.hpp"
#include "judge/verdict.hpp"

namespace warpjudge {

/// Times both sides on the last trial's inputs, in alternating blocks: first call time, then on a
/// GPU device time. Throws Rejection if a timed call of a candidate that has been right so far
/// is wrong, and adds a finding for whatever it could not measure or verify. `budget_s` is
/// CheckOptions::timing_budget_s.
Timing time_both_sides(Contest& contest, double budget_s, Verdict& verdict);

}  // namespace warpjudge
