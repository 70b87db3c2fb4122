#pragma once

#include "judge/contest.hpp"
#include "judge/verdict.hpp"

namespace warpjudge {

/// Compares the candidate with the reference on fresh inputs, and fills in `verdict.correctness`.
/// It goes on after a wrong trial, so that one verdict names each kind of fault.
void run_trials(Contest& contest, Verdict& verdict);

/// Adds a finding if the candidate has changed anything that a trial returned.
void check_earlier_outputs(Contest& contest, Verdict& verdict);

/// What is wrong, as a sentence, in a comparison that did not pass.
std::string describe_failure(const Comparison& comparison);

/// Each argument: "float32[4, 16, 48]", "2.5".
std::vector<std::string> describe_inputs(const Parcel& inputs);

}  // namespace warpjudge
