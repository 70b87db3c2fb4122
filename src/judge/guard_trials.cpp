#include "judge/guard_trials.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "judge/trials.hpp"

namespace warpjudge {
namespace {

// A 16-byte load of a tensor's last elements is common practice, and never faults.
constexpr size_t tight_alignment_bytes = 16;
// What PyTorch's allocators give.
constexpr size_t cpu_alignment_bytes = 64;
constexpr size_t gpu_alignment_bytes = 512;

Guarding guarding_for(const Contest& contest, bool at_end) {
    if (contest.docket.guard_alignment == GuardAlignment::tight)
        return {at_end, tight_alignment_bytes};
    return {at_end, contest.gpu ? gpu_alignment_bytes : cpu_alignment_bytes};
}

void reject_overrun(Contest& contest, const TrialResult& result) {
    if (!result.overrun) return;
    contest.report_failure(std::nullopt);
    throw Rejection{{codes::out_of_bounds, "It " + shorten(*result.overrun, 200) + "."}};
}

void run_guard_trial(Contest& contest, Verdict& verdict, bool at_end) {
    // Other signs take other branches, one of which may leave its elements unwritten.
    const Family family = at_end ? Family::own : contest.audit.signs_if_allowed();
    const RunTrial request{.call = contest.fresh_call(family),
                           .reported_inputs = {},
                           .guarding = guarding_for(contest, at_end)};
    // Timing has left such a model's state out of step with the oracle's.
    if (!contest.traits().repeatable) return reject_overrun(contest, contest.run(request));

    const std::optional<Trial> trial = hold_confirmed_trial(contest, request);
    if (!trial) return;
    reject_overrun(contest, trial->result);
    // Without salt these very inputs have passed in ordinary memory, and integers show no NaN.
    const bool shows_poison =
        !contest.traits().takes_salt ||
        (trial->comparison.worst && contains(trial->comparison.worst->actual, "nan"));
    record_trial(contest, verdict, *trial,
                 shows_poison ? codes::uninitialised_memory : codes::wrong_values,
                 "With NaN in all new memory and around each tensor");
}

/// Returns if the trial may be held again in the same process.
void relax_guards(Contest& contest, const WorkerError& error, bool at_end) {
    const Fault fault = error.failure.fault;
    if (error.role != Role::candidate) throw error;
    if (fault == Fault::device_fault && contains(error.what(), "illegal memory access")) {
        contest.report_failure(std::nullopt);
        throw Rejection{
            {codes::out_of_bounds,
             fmt::format("A kernel read or wrote {} of a tensor, where nothing was mapped.",
                         at_end ? "past the end" : "before the start")}};
    }
    GuardAlignment& alignment = contest.docket.guard_alignment;
    if (fault == Fault::out_of_memory) {  // it has had enough until now
        alignment = GuardAlignment::no_guards;
        return;
    }
    const bool may_be_ours = fault == Fault::exception || fault == Fault::library_fault;
    const bool may_be_misaligned = alignment == GuardAlignment::tight &&
                                   (fault == Fault::device_fault || fault == Fault::died);
    if (!may_be_ours && !may_be_misaligned) throw error;
    alignment =
        alignment == GuardAlignment::tight ? GuardAlignment::usual : GuardAlignment::no_guards;
    if (fault != Fault::exception) throw HearAgain{contest.docket};
}

}  // namespace

void run_guard_trials(Contest& contest, Verdict& verdict) {
    contest.mirrors_trials = false;
    for (const bool at_end : {true, false}) {
        while (verdict.status() == Status::accepted &&
               contest.docket.guard_alignment != GuardAlignment::no_guards) {
            try {
                contest.salting_if_possible([&] { run_guard_trial(contest, verdict, at_end); });
                break;
            } catch (const WorkerError& error) {
                relax_guards(contest, error, at_end);
            }
        }
    }
    if (contest.docket.guard_alignment != GuardAlignment::no_guards) return;
    verdict.add({codes::bounds_unverified,
                 "It does not run in guarded memory, so an overrun or a read of unwritten memory "
                 "may have been missed."});
}

}  // namespace warpjudge
