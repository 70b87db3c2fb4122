#include <fmt/format.h>

#include "base/text.hpp"
#include "judge/stages/probes.hpp"

namespace warpjudge {
namespace {

// A 16-byte load of a tensor's last elements is common practice, and never faults.
constexpr size_t tight_alignment_bytes = 16;
// What PyTorch's allocators give.
constexpr size_t cpu_alignment_bytes = 64;
constexpr size_t gpu_alignment_bytes = 512;

Guarding guarding_for(const Session& session, bool at_end) {
    if (session.notes.fallbacks.guard_alignment == GuardAlignment::tight)
        return {at_end, tight_alignment_bytes};
    return {at_end, session.gpu() ? gpu_alignment_bytes : cpu_alignment_bytes};
}

void reject_overrun(Session& session, const TrialResult& result) {
    if (!result.overrun) return;
    session.report_failure(std::nullopt);
    throw Rejection{{codes::out_of_bounds, "It " + shorten(*result.overrun, 200) + "."}};
}

void run_guard_trial(Session& session, Verdict& verdict, bool at_end) {
    // Other signs take other branches, one of which may leave its elements unwritten.
    const Family family = at_end ? Family::own : session.current().audit.signs_if_allowed();
    const RunTrial request{.call = session.fresh_call(family),
                           .reported_inputs = {},
                           .guarding = guarding_for(session, at_end)};
    // Timing has left a model's state out of step with the oracle's.
    if (!session.compares_any_call()) return reject_overrun(session, session.run(request));

    const std::optional<Trial> trial = run_confirmed_trial(session, request);
    if (!trial) return;
    reject_overrun(session, trial->result);
    // Without salt these very inputs have passed in ordinary memory, and integers show no NaN.
    const bool shows_poison =
        !session.traits().takes_salt ||
        (trial->comparison.worst && contains(trial->comparison.worst->actual, "nan"));
    record_trial(session, verdict, *trial,
                 shows_poison ? codes::uninitialised_memory : codes::wrong_values,
                 "With NaN in all new memory and around each tensor");
}

/// A kernel reaches the end of a cache or a table only at the largest length or index.
void run_guard_trial_at_largest(Session& session, Verdict& verdict) {
    const uint64_t usual_seed = session.current().input_seed;
    const std::optional<Trial> trial =
        run_edge_trial(session, last_at_largest, guarding_for(session, true));
    if (trial) reject_overrun(session, trial->result);
    if (trial && trial->comparison.not_finite > 0) {
        record_trial(session, verdict, *trial, codes::uninitialised_memory,
                     "With NaN around each tensor, and the last whole numbers at their largest");
    }
    session.draw_inputs(usual_seed);
}

/// Decides what a failure under guards means. Either it is the candidate's, and is thrown, or the
/// guards are relaxed. If its process has survived, the trial can be run again at once.
Outcome relax_guards(Session& session, const WorkerError& error, bool at_end) {
    const Fault fault = error.failure.fault;
    if (error.role != Role::candidate) throw error;
    if (fault == Fault::device_fault && error.failure.cuda_error == cuda_illegal_address) {
        session.report_failure(std::nullopt);
        throw Rejection{
            {codes::out_of_bounds,
             fmt::format("A kernel read or wrote {} of a tensor, where nothing was mapped.",
                         at_end ? "past the end" : "before the start")}};
    }
    GuardAlignment& alignment = session.notes.fallbacks.guard_alignment;
    if (fault == Fault::out_of_memory) {  // it had enough without guards
        alignment = GuardAlignment::no_guards;
        return {};
    }
    const bool may_be_ours = fault == Fault::exception || fault == Fault::library_fault;
    const bool may_be_misaligned = alignment == GuardAlignment::tight &&
                                   (fault == Fault::device_fault || fault == Fault::died);
    if (!may_be_ours && !may_be_misaligned) throw error;
    alignment =
        alignment == GuardAlignment::tight ? GuardAlignment::usual : GuardAlignment::no_guards;
    if (fault == Fault::exception) return {};
    return Retry{session.notes.fallbacks, "the candidate failed under guards"};
}

}  // namespace

Outcome run_guard_trials(Session& session, Verdict& verdict) {
    const auto has_guards = [&] {
        return session.notes.fallbacks.guard_alignment != GuardAlignment::no_guards;
    };
    session.notes.mirrors_trials = false;
    const auto under_guards = [&](bool at_end, const std::function<void()>& trial) -> Outcome {
        while (verdict.is_accepted() && has_guards()) {
            try {
                session.with_fresh_values(trial);
                break;
            } catch (const WorkerError& error) {
                if (Outcome retry = relax_guards(session, error, at_end)) return retry;
            }
        }
        return {};
    };
    for (const bool at_end : {true, false}) {
        if (Outcome retry =
                under_guards(at_end, [&] { run_guard_trial(session, verdict, at_end); }))
            return retry;
    }
    if (tries_edges(session) && session.compares_any_call()) {
        try {
            if (Outcome retry =
                    under_guards(true, [&] { run_guard_trial_at_largest(session, verdict); }))
                return retry;
        } catch (const WorkerError& error) {
            return retry_without_edges(session, error);
        }
    }
    if (!has_guards()) {
        verdict.add(
            {codes::bounds_unverified,
             "It does not run in guarded memory, so an overrun or a read of unwritten memory "
             "may have been missed."});
    }
    return {};
}

}  // namespace warpjudge
