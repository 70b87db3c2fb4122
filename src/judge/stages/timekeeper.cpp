#include "judge/stages/timekeeper.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numeric>

namespace warpjudge {
namespace {

constexpr double slow_call_pass_s = 2;
constexpr double brief_pass_share = 0.1;
constexpr double preamble_share = 0.25;  // what a GPU takes to warm up, and for call and host times
constexpr size_t most_brief_blocks = 4;
constexpr size_t precise_device_blocks = 16;

// Clocks need a while to rise, however steady the first calls look. A brief pass does without, and
// the device pass after it finds them risen.
constexpr double clock_rise_s = 0.1;
constexpr double least_warm_up_s = 0.002;

// On average. Each costs a run of the reference, and a device pass has few blocks.
constexpr size_t call_blocks_per_check = 5;

// How far two processes running the same code can differ; docs/measurements.md has the evidence.
constexpr double gpu_process_variation = 0.03;
constexpr double cpu_process_variation = 0.05;
constexpr double long_device_variation = 0.01;
constexpr double long_device_us = 100;
constexpr double disturbed_variation =
    1;  // Sharing a device with one other program halves a speed.

// For how long disturbed blocks are repeated.
constexpr double gpu_patience_s = 0.5;
constexpr double cpu_patience_s = 2;

constexpr double wiped_bytes_per_s = 1e12;

/// Salt keeps the elements' order, and with it the answer to argmax or sort. Signs do not.
Family timed_family(const Audit& audit) {
    return audit.salt_changes_nothing ? audit.signs_if_allowed() : Family::own;
}

size_t timed_count(Session& session) {
    return std::ranges::count_if(session.cases(),
                                 [](const Case& one) { return one.workload.is_timed; });
}

}  // namespace

Timekeeper::Timekeeper(Session& session, bool checks_outputs)
    : session_(session),
      inputs_(session),
      checks_outputs_(checks_outputs),
      share_(1 / static_cast<double>(timed_count(session))),
      budget_s_(share_ * session.settings().timing_budget_s),
      reported_inputs_(session.rules().watches_tensors ? session.current().usual.changed_inputs
                                                       : Paths()),
      choices_made_(session.fresh_call().seed) {}

PassLimits Timekeeper::usual_limits() const {
    const Settings& settings = session_.settings();
    // The mean of many workloads is as precise with fewer blocks of each.
    const double root = std::sqrt(share_);
    // All passes and their warm-ups must fit well within the candidate's deadline.
    PassLimits limits{.usual_s = budget_s_,
                      .longest_s = std::min(std::max(budget_s_, root * slow_call_pass_s),
                                            settings.timeout_s / 10)};
    limits.usual_blocks =
        std::max(fewest_values_for_99_percent,
                 static_cast<size_t>(root * static_cast<double>(limits.usual_blocks)));
    return limits;
}

void Timekeeper::rehearse() {
    const double first_s = run_block(Role::reference, Timer::call, 1).cost_s;
    if (!session_.gpu()) return;
    if (!session_.is_large()) {
        const double candidate_s = run_block(Role::candidate, Timer::call, 1).cost_s;
        const double reference_s =
            first_s < slow_call_s ? first_s : run_block(Role::reference, Timer::call, 1).cost_s;
        lengths_ = plan_blocks({candidate_s, reference_s}, session_.current().output_bytes,
                               usual_limits().longest_s / 2);
        check_one_of(run_pair(Timer::call).candidate.calls);
        lengths_ = {1, 1};
    }
    core_ = timing_core_for(*session_.gpu());
}

Race Timekeeper::race_by_call() {
    // The race before has left the clocks risen.
    warm_up(std::exchange(session_.notes.has_timed, true) ? least_warm_up_s : clock_rise_s);
    return sample(Timer::call, usual_limits(), call_blocks_per_check);
}

Race Timekeeper::race_briefly_by_call() {
    warm_up(0);
    const double brief_s = brief_pass_share * budget_s_;
    return sample(Timer::call,
                  {.usual_s = brief_s,
                   .longest_s = brief_s,
                   .fewest_blocks = 1,
                   .most_blocks = most_brief_blocks},
                  call_blocks_per_check);
}

HostTimes Timekeeper::time_hosts() {
    // Inputs that a call changes are copied for the whole block at once.
    const size_t copied_bytes = reported_inputs_.empty() ? 0 : tensor_bytes(session_.inputs());
    const BlockLengths lengths = plan_blocks(cost_s_, copied_bytes, budget_s_);
    const auto time_us = [&](Role role, size_t length) {
        // A shared host's speed shifts from one block to the next.
        const double first_us = median(run_block(role, Timer::host, length).times_us);
        if (length == 1) return first_us;
        return std::min(first_us, median(run_block(role, Timer::host, length).times_us));
    };
    return {time_us(Role::candidate, lengths.candidate),
            time_us(Role::reference, lengths.reference)};
}

Race Timekeeper::race_by_device(double queueing_s) {
    queueing_s_ = queueing_s;
    // A kernel's first launch under CUPTI is slow to queue, which shows unless the call is long.
    if (cost_s_.candidate < slow_call_s) run_block(Role::candidate, Timer::device, 1);
    if (cost_s_.reference < slow_call_s) run_block(Role::reference, Timer::device, 1);
    PassLimits limits = usual_limits();
    limits.usual_s *= 1 - preamble_share;
    limits.precise_blocks = precise_device_blocks;
    return sample(Timer::device, limits, 1);
}

Race Timekeeper::race_part(TimedPart part) {
    part_ = part;
    PassLimits limits = usual_limits();
    limits.usual_s /= 2;
    limits.longest_s /= 2;
    limits.precise_blocks = precise_device_blocks;
    Race race = sample(last_timer_, limits, call_blocks_per_check);
    part_ = TimedPart::whole;
    return race;
}

void Timekeeper::warm_up(double least_s) {
    const double budget_s = usual_limits().longest_s / 2;
    const Stopwatch warming;
    std::vector<WarmUpRound> rounds;
    cost_s_ = {DBL_MAX, DBL_MAX};
    while (!is_warm(rounds, least_s, budget_s)) {
        const auto [candidate, reference] = run_pair(Timer::call);
        rounds.push_back(
            {median(candidate.times_us), median(reference.times_us), warming.elapsed_s()});
        // A stall makes a call look dear, and nothing makes it look cheap.
        cost_s_ = {std::min(cost_s_.candidate, candidate.cost_s),
                   std::min(cost_s_.reference, reference.cost_s)};
        // Device time is steady, so slow calls need no long blocks.
        lengths_ = plan_blocks(cost_s_, session_.current().output_bytes,
                               least_s > 0 ? budget_s : budget_s_ / 3);
    }
}

Race Timekeeper::sample(Timer timer, const PassLimits& limits, size_t blocks_per_check) {
    last_timer_ = timer;
    Blocks candidate;
    Blocks reference;
    double elapsed_s = 0;
    size_t disturbed_pairs = 0;
    BothSides<size_t> unqueued_calls;
    for (bool last = false; !last;) {
        const Stopwatch stopwatch;
        inputs_.renew();
        const BothSides<Block> pair = run_pair(timer);
        if (pair.candidate.is_disturbed || pair.reference.is_disturbed) {
            if (should_repeat(stopwatch.elapsed_s())) continue;
            ++disturbed_pairs;
        }
        candidate.push_back(pair.candidate.times_us);
        reference.push_back(pair.reference.times_us);
        unqueued_calls.candidate += pair.candidate.unqueued_calls;
        unqueued_calls.reference += pair.reference.unqueued_calls;
        last = is_enough(candidate, reference, elapsed_s + stopwatch.elapsed_s(), limits);
        if (last || choose(blocks_per_check) == 0) check_one_of(pair.candidate.calls);
        elapsed_s += stopwatch.elapsed_s();
    }
    Race race{summarize_times(candidate), summarize_times(reference), std::nullopt};
    // Fewer would leave the median alone.
    was_disturbed_ = 2 * disturbed_pairs >= candidate.size();
    was_queued_ = {2 * unqueued_calls.candidate < race.candidate.calls,
                   2 * unqueued_calls.reference < race.reference.calls};
    const bool is_long_on_device =
        timer == Timer::device &&
        std::min(race.candidate.median_us, race.reference.median_us) > long_device_us;
    const double variation = was_disturbed_      ? disturbed_variation
                             : is_long_on_device ? long_device_variation
                             : session_.gpu()    ? gpu_process_variation
                                                 : cpu_process_variation;
    race.speedup = speedup_of(race.candidate, race.reference, variation);
    return race;
}

/// On a GPU the cause may be another verdict's long call, which is worth waiting for.
bool Timekeeper::should_repeat(double lost_s) {
    const double patience_s = std::min(share_ * (session_.gpu() ? gpu_patience_s : cpu_patience_s),
                                       session_.settings().timeout_s / 10);
    lost_s_ += lost_s;
    if (lost_s_ < patience_s) return true;
    if (!session_.gpu() || std::exchange(has_asked_for_quiet_, true)) return false;
    session_.use_device(DeviceUse::undisturbed);
    lost_s_ = 0;
    return true;
}

BothSides<Timekeeper::Block> Timekeeper::run_pair(Timer timer) {
    const BlockLengths lengths = inputs_.are_drawn_for_each_call() ? BlockLengths{1, 1} : lengths_;
    BothSides<Block> pair;
    // The sides take turns to go first, so that steady drift favours neither.
    candidate_first_ = !candidate_first_;
    for (const bool candidate : {candidate_first_, !candidate_first_}) {
        if (candidate) {
            pair.candidate = run_block(Role::candidate, timer, lengths.candidate);
        } else {
            pair.reference = run_block(Role::reference, timer, lengths.reference);
        }
    }
    return pair;
}

Timekeeper::Block Timekeeper::run_block(Role role, Timer timer, size_t call_count) {
    if (session_.releases_memory()) regain_memory(role, timer);
    const bool captures = role == Role::candidate || !session_.is_large();
    const std::vector<Call> calls =
        session_.fresh_calls(call_count, timed_family(session_.current().audit));
    const BlockTimes times = session_.ask(
        role, TimeBlock{calls, timer, core_, reported_inputs_, captures, queueing_s_, part_});
    const std::vector<double>& times_us = times.times_us;
    if (timer == Timer::device && times_us.empty()) throw IncompleteTrace{role};
    const double least_us = timer == Timer::device ? 0 : 1e-3;
    const bool possible =
        times_us.size() == call_count && std::ranges::min(times_us) >= least_us &&
        std::accumulate(times_us.begin(), times_us.end(), 0.0) <= 1e6 * session_.last_answer_s();
    if (!possible)
        throw WorkerError(role, {Fault::garbled, "It reported times that cannot be true."});
    return {times, calls, session_.last_answer_s() / static_cast<double>(call_count)};
}

/// The side gave up its memory after its last block, and must not be timed getting it back,
/// nor while the driver still wipes what the other side has just freed.
void Timekeeper::regain_memory(Role role, Timer timer) {
    const double least_s =
        session_.gpu() ? static_cast<double>(session_.traits().need_bytes) / wiped_bytes_per_s : 0;
    const auto call = [&] {
        session_.rehearse(role,
                          TimeBlock{session_.fresh_calls(1), timer, core_, {}, false, queueing_s_});
    };
    call();
    for (const Stopwatch settling; settling.elapsed_s() < least_s;) call();
}

/// The candidate learns which call is checked only after all its outputs have been captured.
void Timekeeper::check_one_of(const std::vector<Call>& calls) {
    if (!checks_outputs_) return;
    const size_t chosen = choose(calls.size());
    const Parcel output = session_.ask(Role::candidate, FetchTimedOutput{chosen}).parcel;
    session_.expect(calls[chosen]);
    const Comparison comparison =
        session_.ask(Role::oracle, Compare{output, reported_inputs_, false});
    ++checked_calls_;
    if (comparison.passed()) return;
    session_.report_failure(output);
    throw Rejection{
        {codes::wrong_when_timed, "It passed the trials, but in a timed call, on varied values, " +
                                      comparison.describe_failure()}};
}

size_t Timekeeper::choose(size_t count) {
    return session_.seeds().derive("choice", choices_made_++) % count;
}

}  // namespace warpjudge
