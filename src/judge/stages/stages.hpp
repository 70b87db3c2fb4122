#pragma once

#include "judge/session.hpp"

namespace warpjudge {

/// What a step is run on. In a case it gets that case's own verdict, with its inputs drawn.
enum class Scope : uint8_t { once, each_case, timed_cases, profiled_case };

/// It adds its findings to the verdict as it goes, so that they outlast a failure. It may throw
/// Rejection, and lets a WorkerError through for the attempt to blame.
struct Step {
    Scope scope = Scope::once;
    Outcome (*run)(Session&, Verdict&) = nullptr;
};

/// What becomes of a stage once the candidate has an error.
enum class AfterError : uint8_t {
    runs_on_other_workloads,
    runs_for_a_trace,  ///< likewise, but only since a trace has a time for each right workload
    runs,              ///< if the candidate is merely wrong
};

struct Stage {
    std::string_view name;
    std::string_view activity;  ///< what the user is shown meanwhile
    DeviceUse use;
    bool (*applies)(const Request&);
    std::array<Step, 2> steps;  ///< the second starts once the first has been through every case
    bool checks_values = true;  ///< so dropout is turned off, where that lets outputs be compared
    AfterError after_error = AfterError::runs_on_other_workloads;
};

/// In the order in which they run, after `start` has made the session.
std::span<const Stage> all_stages();

/// Draws the case's inputs, unless it is the current one, and undoes what the last has left.
void turn_to_case(Session& session, Case& one);

/// The first that is wrong, or else the one on which the candidate takes longest.
Case& case_to_profile(Session& session);

/// Learns what the problem can judge, and readies the oracle and the timed reference.
Outcome audit_problem(Session& session, Verdict& verdict);

/// Runs the candidate's file, which builds its extensions, and constructs its model.
Outcome load_candidate(Session& session, Verdict& verdict);

/// Compares the candidate with the reference on the problem's own inputs. It goes on after a wrong
/// trial, so that one verdict names each kind of fault.
Outcome run_trials(Session& session, Verdict& verdict);

/// Each probe looks for one kind of fault that the problem's own inputs let through.
Outcome run_probes(Session& session, Verdict& verdict);

/// Loads each baseline, and has it compile for every workload while others may use the device.
Outcome prepare_baselines(Session& session, Verdict& verdict);

/// Times the candidate against each opponent, and checks some of the timed outputs.
Outcome time_candidate(Session& session, Verdict& verdict);

/// Measures memory, and looks at the candidate's clocks, its streams and its own code.
Outcome inspect_candidate(Session& session, Verdict& verdict);

/// A kernel may leave some workloads to PyTorch, but not all.
Outcome require_own_code(Session& session, Verdict& verdict);

/// Takes a profile's measurements into the session's notes, and adds a finding for each that it
/// cannot take.
Outcome profile_candidate(Session& session, Verdict& verdict);

/// Runs the candidate in poisoned memory with fences around each tensor.
Outcome run_guard_trials(Session& session, Verdict& verdict);

/// A crash here only warns, so nothing may need the candidate's process afterwards.
Outcome try_extreme_values(Session& session, Verdict& verdict);

}  // namespace warpjudge
