#pragma once

#include "worker/roles/checker.hpp"
#include "worker/roles/noisy_runs.hpp"
#include "worker/roles/runner.hpp"

namespace warpjudge {

/// Throws if one of the values cannot be judged. `name` is that of their root.
void require_supported(const Values& values, const char* name);

/// Whether the error is one of memory or of the device, which says nothing about the inputs.
bool is_the_machines(const python::Error& error);

/// The bound, with the tolerances of the workload whose inputs the Program has now.
Bound for_current_workload(Bound bound, const python::Object& program);

/// What the reference does in one call, and how far an honest kernel may be from that.
class Expectation {
  public:
    /// Runs the reference.
    Expectation(Runner& runner, const Bound& bound, Expect request);

    /// Copies its output from another oracle's, for a call that changes no input.
    Expectation(Runner& runner, const Bound& bound, Expect request, const Values& output);
    Expectation(const Expectation&) = delete;

    Runner& runner() const { return runner_; }
    const Call& call() const { return request_.call; }
    const Traits& traits() const { return request_.traits; }
    const Paths& changed_inputs() const { return changed_inputs_; }

    /// The output, followed by the inputs that the call changed.
    const LiveValues& results() const { return results_; }

    /// The output, and those changed inputs that a contestant has reported.
    Values results_among(const Paths& reported_inputs) const;

    /// By our bound, and by the problem's own checker if it has one.
    Comparison compare_with(const Values& actual, const Paths& reported_inputs, Effort effort);

    /// The same by KernelBench's rule alone.
    Comparison compare_as_upstream(const Values& actual) const;

    /// The results in float64, unless the reference would compute something else that way, cannot
    /// run that way or does not fit. They are worked out when they are first asked for.
    const LiveValues* in_float64();

    NoisyRuns& noisy_runs();

    std::optional<Checker> checker() const { return Checker::of(runner_, call()); }

    /// A model that would make this call as it was first made.
    python::Object model_as_it_was() const;

    /// `model` gives its output together with the arguments that it was really called with. Empty
    /// if it raises.
    std::optional<LiveValues> run_with(const python::Object& model) const;

  private:
    bool can_run_again() const { return traits().repeatable || state_before_.has_value(); }

    /// By the noise that the audit found, and only if that fails by the noise of this very call.
    Comparison compare_by_bound(const Values& actual, const Values& expected, Effort effort);
    Comparison compare_by_own_noise(const Values& actual, const Values& expected, Effort effort);

    Runner& runner_;
    Bound bound_;
    Expect request_;
    std::optional<python::Object> state_before_;  ///< a copy of a model that keeps state
    LiveValues results_;
    PackedValues results_copy_;
    Paths changed_inputs_;
    bool tried_float64_ = false;
    std::optional<LiveValues> float64_;
    std::optional<NoisyRuns> noisy_runs_;
};

}  // namespace warpjudge
