#pragma once

#include "judge/contest.hpp"
#include "judge/verdict.hpp"

namespace warpjudge {

/// Takes a profile's measurements into `verdict.observation`, whether or not the candidate is
/// right, and adds a finding for each that it cannot take. It is timed first, unless it has been.
void observe(Contest& contest, double timing_budget_s, Verdict& verdict);

}  // namespace warpjudge
