#pragma once

#include "judge/audit.hpp"
#include "judge/floor.hpp"
#include "problem/settings.hpp"
#include "protocol/contestant.hpp"
#include "verdict/verdict.hpp"

namespace warpjudge {

/// One workload, with or without gradients, and what the stages have learnt on it. Under
/// `--backward` each workload makes two, since a kernel may take another path without autograd.
struct Case {  // NOLINT(bugprone-exception-escape): Json's destructor allocates
    Workload workload;
    Audit audit{};
    Verdict verdict{};  ///< its own findings and figures
    uint64_t input_seed = 0;
    size_t output_bytes = 0;         ///< of the candidate's last trial
    Expected usual{};                ///< of the last plain trial
    Comparison all_trials{};         ///< merged
    bool is_right_as_drawn = false;  ///< on the inputs just as the problem gives them
    /// Set once a random reference has had to judge by distribution. Outputs can then be compared
    /// only in eval mode, if at all.
    bool draws_other_numbers = false;
    bool agrees_in_eval_mode = false;
    std::optional<Floor> floor{};
    std::optional<OwnCode> own_code{};
};

/// Those of the problem's workloads that the settings ask for, in the order of their cases. Throws
/// Rejection if `--workloads` names one that is not there.
std::vector<Workload> choose_workloads(const std::vector<Workload>& listed,
                                       const Settings& settings);

/// Whether no case of that workload has an error.
bool is_right_so_far(const std::vector<Case>& cases, const Workload& workload);

/// "on rows=4 with gradients". Empty for the only case of a problem that lists no workloads.
std::string describe_case(const Workload& workload);

/// The finding as the whole verdict gives it, with its workload's name.
Finding found_on(const Workload& workload, Finding finding);

/// Adds the case's errors, but for kinds that another workload has shown already.
void gather_errors(const Case& one, Verdict& verdict);

/// Adds each kind of warning and note once, and says which workloads have it unless all do.
void gather_remarks(const std::vector<Case>& cases, Verdict& verdict);

/// Fills in `workloads`, and the figures over all of them. A workload without an error is accepted
/// if `is_finished`, and otherwise undecided.
void gather_figures(const std::vector<Case>& cases, bool is_finished, Verdict& verdict);

/// Without the counts of trials, and the map of errors.
Correctness correctness_of(const Comparison& all);

}  // namespace warpjudge
