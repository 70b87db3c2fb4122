#pragma once

#include "judge/session.hpp"
#include "judge/stages/timed_inputs.hpp"
#include "judge/stages/timing_plan.hpp"

namespace warpjudge {

/// Runs the candidate and the reference against each other, in alternating blocks of calls. Throws
/// Rejection if a timed output that it checks is wrong.
class Timekeeper {
  public:
    /// That side's block came back without device times.
    struct IncompleteTrace {
        Role role;
    };

    Timekeeper(Session& session, bool checks_outputs);

    /// Lets libraries start, kernels compile and memory be allocated, while others may still use
    /// the device.
    void rehearse();

    /// For as long as a speedup needs.
    Race race_by_call();

    /// Only for a figure to show beside device time.
    Race race_briefly_by_call();

    /// This comes after one of those.
    HostTimes time_hosts();

    /// Both sides must be tracing. The GPU waits up to `queueing_s` for a call's launches.
    Race race_by_device(double queueing_s);

    /// Of calls with gradients, by the timer of the race before.
    Race race_part(TimedPart part);

    size_t checked_calls() const { return checked_calls_; }
    bool inputs_have_repeated() const { return inputs_.repeat(); }

    // Of the last race:
    bool was_disturbed() const { return was_disturbed_; }
    BothSides<bool> was_queued() const { return was_queued_; }

  private:
    struct Block : BlockTimes {
        std::vector<Call> calls;
        double cost_s = 0;  ///< of one call with its preparation
    };

    PassLimits usual_limits() const;
    void warm_up(double least_s);
    Race sample(Timer timer, const PassLimits& limits, size_t blocks_per_check);
    bool should_repeat(double lost_s);
    BothSides<Block> run_pair(Timer timer);
    Block run_block(Role role, Timer timer, size_t call_count);
    void regain_memory(Role role, Timer timer);
    void check_one_of(const std::vector<Call>& calls);
    size_t choose(size_t count);

    Session& session_;
    TimedInputs inputs_;
    bool checks_outputs_;
    const double share_;  ///< of the time for all workloads
    const double budget_s_;
    Timer last_timer_ = Timer::call;
    TimedPart part_ = TimedPart::whole;
    std::optional<int> core_;
    Paths reported_inputs_;
    BothSides<double> cost_s_;
    BlockLengths lengths_{1, 1};
    double queueing_s_ = 0;
    double lost_s_ = 0;  ///< on blocks that were disturbed
    bool has_asked_for_quiet_ = false;
    bool was_disturbed_ = false;
    BothSides<bool> was_queued_{true, true};
    bool candidate_first_ = false;
    size_t choices_made_;  ///< from a start of its own, so that no earlier race foretells them
    size_t checked_calls_ = 0;
};

}  // namespace warpjudge
