#pragma once

#include "judge/contest.hpp"
#include "judge/verdict.hpp"

namespace warpjudge {

/// Two trials in poisoned memory, with a fence behind each tensor and then before it. Throws
/// HearAgain if the candidate's process is lost to something that may not be its fault.
void run_guard_trials(Contest& contest, Verdict& verdict);

}  // namespace warpjudge
