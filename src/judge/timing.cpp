#include "judge/timing.hpp"

#include <algorithm>
#include <numeric>

#include "judge/trials.hpp"

namespace warpjudge {
namespace {

constexpr double most_pass_s = 1;  // for each side
constexpr size_t blocks_per_check = 4;

// How far two processes running the same code can differ; docs/measurements.md has the evidence.
constexpr double gpu_process_variation = 0.03;
constexpr double cpu_process_variation = 0.05;

struct PairOfBlocks {
    std::vector<Call> calls;
    std::vector<double> candidate_us;
    std::vector<double> reference_us;
    double cost_s = 0;  ///< of one call with its preparation, on the slower side
};

class Timekeeper {
  public:
    explicit Timekeeper(Contest& contest)
        : contest_(contest),
          core_(contest.gpu ? timing_core_for(*contest.gpu) : std::nullopt),
          // Two passes and their warm-ups must fit well within the candidate's deadline.
          pass_s_(std::min(most_pass_s, contest.candidate.budget.limit_s / 10)) {}

    Race race(Timer timer) {
        const TimingPlan plan = warm_up(timer);
        Blocks candidate;
        Blocks reference;
        for (size_t block = 0; block < plan.blocks; ++block) {
            const PairOfBlocks pair = run_pair(timer, plan.calls_per_block);
            candidate.push_back(pair.candidate_us);
            reference.push_back(pair.reference_us);
            if (block + 1 == plan.blocks || choose(blocks_per_check) == 0) check_one_of(pair.calls);
        }
        Race race{summarize_times(candidate), summarize_times(reference), std::nullopt, plan};
        race.speedup = speedup_of(race.candidate, race.reference,
                                  contest_.gpu ? gpu_process_variation : cpu_process_variation);
        return race;
    }

    size_t checked_calls() const { return checked_calls_; }

  private:
    TimingPlan warm_up(Timer timer) {
        const Stopwatch warming;
        TimingPlan plan{.blocks = 0, .calls_per_block = 1};
        std::vector<WarmUpRound> rounds;
        while (!is_warm(rounds, pass_s_)) {
            const PairOfBlocks pair = run_pair(timer, plan.calls_per_block);
            rounds.push_back(
                {median(pair.candidate_us), median(pair.reference_us), warming.elapsed_s()});
            plan = plan_timing(pair.cost_s, contest_.output_bytes, pass_s_);
        }
        return plan;
    }

    PairOfBlocks run_pair(Timer timer, size_t call_count) {
        PairOfBlocks pair;
        pair.calls.resize(call_count);
        std::generate(pair.calls.begin(), pair.calls.end(),
                      [this] { return contest_.fresh_call(); });
        const TimeBlock request{pair.calls, timer, core_};
        // The sides take turns to go first, so that steady drift favours neither.
        candidate_first_ = !candidate_first_;
        for (const bool candidate : {candidate_first_, !candidate_first_}) {
            const Stopwatch block;
            (candidate ? pair.candidate_us : pair.reference_us) =
                run_alone(candidate ? contest_.candidate : contest_.reference, request);
            pair.cost_s =
                std::max(pair.cost_s, block.elapsed_s() / static_cast<double>(call_count));
        }
        return pair;
    }

    std::vector<double> run_alone(Seat& seat, const TimeBlock& request) {
        // An idle worker's threads may spin, and a candidate's could slow the reference on purpose.
        for (Seat* other : {&contest_.oracle, &contest_.candidate, &contest_.reference}) {
            if (other != &seat) other->worker.freeze();
        }
        const Stopwatch outside;
        std::vector<double> times_us = seat.ask(request).times_us;
        const double least_us = request.timer == Timer::call ? 1e-3 : 0;
        const bool possible =
            times_us.size() == request.calls.size() &&
            *std::min_element(times_us.begin(), times_us.end()) >= least_us &&
            std::accumulate(times_us.begin(), times_us.end(), 0.0) <= outside.elapsed_us();
        if (!possible) seat.worker.fail(Fault::garbled, "It reported times that cannot be true.");
        return times_us;
    }

    /// The candidate learns which call is checked only after all its outputs have been captured.
    void check_one_of(const std::vector<Call>& calls) {
        if (!contest_.traits.repeatable) return;
        const size_t chosen = choose(calls.size());
        const Parcel output = contest_.candidate.ask(FetchTimedOutput{chosen}).parcel;
        contest_.candidate.worker.freeze();
        contest_.oracle.ask(Expect{calls[chosen]});
        const Comparison comparison = contest_.compare(output);
        ++checked_calls_;
        if (comparison.passed()) return;
        throw Rejection{{codes::wrong_when_timed, "It passed the trials, but in a timed call " +
                                                      describe_failure(comparison)}};
    }

    size_t choose(size_t count) { return contest_.seeds.derive("choice", choices_made_++) % count; }

    Contest& contest_;
    std::optional<int> core_;
    double pass_s_;
    bool candidate_first_ = false;
    size_t choices_made_ = 0;
    size_t checked_calls_ = 0;
};

std::optional<Race> race_on_device(Contest& contest, Timekeeper& timekeeper, Verdict& verdict) {
    const auto unmeasured = [&](const std::string& message) {
        verdict.add({codes::device_time_unmeasured, message});
    };
    if (!contest.gpu) {
        unmeasured("There is no device time on the CPU.");
        return std::nullopt;
    }
    for (Seat* seat : {&contest.reference, &contest.candidate}) {
        if (const auto why = seat->ask(StartTracing{}).why_unavailable) {
            unmeasured("Device time was not measured: " + *why + ".");
            return std::nullopt;
        }
    }
    Race race = timekeeper.race(Timer::device);
    if (!race.speedup)
        unmeasured("There is no device speedup, as one side did no work on the GPU.");
    return race;
}

void note_limits(const Traits& traits, Verdict& verdict) {
    if (!traits.repeatable) {
        verdict.add({codes::timed_outputs_unverified,
                     "The reference gives another output for the same call, so timed calls were "
                     "not checked."});
    }
    if (!traits.takes_salt) {
        verdict.add(
            {codes::timed_inputs_repeat,
             "The inputs cannot be varied safely, so every timed call saw the same contents."});
    }
    verdict.add({codes::speed_of_light_unmeasured,
                 "Speed of light is not given, as the hardware's ceilings are not measured."});
}

}  // namespace

Timing time_both_sides(Contest& contest, Verdict& verdict) {
    contest.reference.ask(TakeInputs{contest.inputs});
    Timekeeper timekeeper(contest);
    Timing timing;
    timing.call = timekeeper.race(Timer::call);
    timing.device = race_on_device(contest, timekeeper, verdict);
    timing.inputs = describe_inputs(contest.inputs);
    timing.checked_calls = timekeeper.checked_calls();
    note_limits(contest.traits, verdict);
    return timing;
}

}  // namespace warpjudge
