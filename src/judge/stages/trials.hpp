#pragma once

#include "judge/stages/stages.hpp"

namespace warpjudge {

/// One call of the candidate, set beside the reference's.
struct Trial {
    Call call;
    Expected expected;
    TrialResult result;
    Comparison comparison;
    Paths wrongly_changed;  ///< inputs that the reference leaves alone

    bool passed() const { return comparison.passed(); }
};

/// Empty if the call is of another family than the problem's own, and the reference cannot take it.
std::optional<Expected> expect_if_sound(Session& session, const Call& call);

/// Empty likewise. Fills in the request's `reported_inputs`.
std::optional<Trial> run_trial(Session& session, RunTrial request, bool also_as_upstream = false);

/// Empty whenever the reference raises, or gives more NaN or infinities than usual.
std::optional<Trial> run_trial_if_sound(Session& session, RunTrial request);

/// As run_trial, but a mismatch outside the problem's own family must show again on other values: a
/// sum that happens to cancel can fail an honest kernel once. Models that keep state start anew.
std::optional<Trial> run_confirmed_trial(Session& session, RunTrial request);

/// Counts the trial in `verdict.correctness`. If it failed, adds a finding of this code whose
/// message starts with `setting`, such as "In trial 3". Adds one too if it changed its inputs.
void record_trial(Session& session, Verdict& verdict, const Trial& trial, const Code& code,
                  const std::string& setting);

/// Gives the candidate the reference's parameters, wherever their values differ.
Adopted copy_parameters(Session& session);

/// Lets that worker name its parameters' gradients as the reference does.
void match_parameters(Session& session, Role role, Verdict& verdict);

/// Builds both models anew, so that neither has any state from earlier calls.
void renew_models(Session& session);

/// Adds a finding if the candidate has changed anything that a trial returned.
void check_earlier_outputs(Session& session, Verdict& verdict, double wait_s = 0);

/// Each argument: "float32[4, 16, 48]", "2.5".
std::vector<std::string> describe_inputs(const Values& inputs);

/// The current ones, with commas between and within bounds.
std::string list_inputs(const Session& session);

/// "a, b and c", within bounds.
std::string list_in_words(const std::vector<std::string>& names);

}  // namespace warpjudge
