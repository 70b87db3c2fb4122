#include "judge/stages/randomness.hpp"

#include <fmt/format.h>

namespace warpjudge {
namespace {

constexpr size_t fewest_samples = 32;
constexpr size_t most_samples = 128;
constexpr double sampling_s = 1;

/// Gives how many it took, or adds a finding.
size_t sample_candidate(Session& session, Verdict& verdict, Call call) {
    const Paths changed_inputs = session.expect(call).changed_inputs;
    const uint64_t first_seed = call.seed;
    const Stopwatch sampling;
    size_t count = 0;
    const size_t most = session.traits().has_few_outputs ? most_samples : 2 * fewest_samples;
    for (; count < fewest_samples || count % 2 == 1 ||
           (count < most && sampling.elapsed_s() < sampling_s);
         ++count) {
        session.renew_deadlines();
        call.seed = session.seeds().derive("sample", first_seed + count);
        const Parcel output = session.run({call, changed_inputs}).parcel;
        const Comparison form = session.ask(Role::oracle, SampleOutput{output});
        if (!form.mismatch) continue;
        verdict.add({codes::output_mismatch, "Under another seed, " + form.describe_failure()});
        break;
    }
    return count;
}

/// A kernel that knows no eval mode is no worse for it.
bool both_stop_drawing(Session& session, Call call) {
    call.in_eval_mode = true;
    if (!session.ask(Role::oracle, TryEvalMode{call}).ends_randomness) return false;
    session.ask(Role::oracle, KeepOutput{session.run({call, {}}).parcel});
    call.seed = session.seeds().derive("another stream");
    return session.ask(Role::oracle, CompareWithKept{session.run({call, {}}).parcel}).passed();
}

}  // namespace

void judge_by_distribution(Session& session, Verdict& verdict, const Call& call) {
    const bool is_first = !std::exchange(session.current().draws_other_numbers, true);
    const bool mirrors = std::exchange(session.notes.mirrors_trials, false);
    const size_t samples = sample_candidate(session, verdict, call);
    if (!verdict.is_accepted()) return;
    const auto difference = session.ask(Role::oracle, CompareDistributions{}).difference;
    if (difference) {
        verdict.add(
            {codes::wrong_distribution,
             fmt::format("It does not give the random reference's output for the same seed, "
                         "nor its distribution over {} calls: {}.",
                         samples, *difference)});
        return;
    }
    session.notes.mirrors_trials = mirrors;
    if (!is_first) return;
    session.current().agrees_in_eval_mode = both_stop_drawing(session, call);
    verdict.add(
        {codes::judged_by_distribution,
         fmt::format(
             "It draws other random numbers than the reference, with the same distribution{}.",
             session.current().agrees_in_eval_mode ? ". Its values were compared in eval mode"
                                                   : "")});
}

}  // namespace warpjudge
