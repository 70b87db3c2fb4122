#include <fmt/format.h>

#include "base/text.hpp"
#include "judge/stages/probes.hpp"

namespace warpjudge {
namespace {

// The row is often the last or the first, and otherwise any.
constexpr size_t outweighing_rows_tried = 4;

// A lone number takes each of six kinds of edge in turn, and a tensor takes all at once.
constexpr int kinds_of_edge = 6;
constexpr int edge_draws_of_a_large_call = 2;

// No approximation is this far off on average, but a sum that has overflowed on the way is.
constexpr double least_gross_error = 0.1;

void try_family(Session& session, Verdict& verdict, Family family) {
    const std::optional<Trial> trial =
        run_confirmed_trial(session, {session.fresh_call(family), {}});
    if (!trial) return;
    const bool overflows = info(family).grows && trial->comparison.not_finite > 0;
    record_trial(session, verdict, *trial,
                 overflows ? codes::overflows : codes::wrong_on_other_inputs,
                 fmt::format("It is right on the problem's own inputs, but with {}",
                             info(family).description));
}

}  // namespace

bool tries_edges(const Session& session) {
    return session.draws_whole_numbers() && session.compares_new_models() &&
           !session.notes.fallbacks.edges_are_fatal;
}

std::optional<Trial> run_edge_trial(Session& session, int edges, std::optional<Guarding> guarding) {
    try {
        session.draw_inputs(session.seeds().derive("edges", edges), edges);
        Call call = session.fresh_call();
        call.salt = 0;
        if (!session.traits().repeatable) renew_models(session);
        return run_trial_if_sound(session,
                                  {.call = call, .reported_inputs = {}, .guarding = guarding});
    } catch (const WorkerError& error) {
        if (error.role != Role::oracle || error.failure.fault != Fault::exception) throw;
        return std::nullopt;
    }
}

Retry retry_without_edges(const Session& session, const WorkerError& error) {
    // Where the CPU raises on an index, a GPU asserts, and that ends the context.
    if (error.role != Role::oracle || error.failure.fault == Fault::out_of_memory) throw error;
    Retry retry{session.notes.fallbacks, "the reference failed at the edges"};
    retry.fallbacks.edges_are_fatal = true;
    return retry;
}

void try_other_families(Session& session, Verdict& verdict) {
    if (!session.compares_new_models()) return;
    std::vector families{Family::signs,    Family::negative,  Family::rows,
                         Family::near_one, Family::small,     Family::large,
                         Family::spikes,   Family::zero_rows, Family::faint};
    families.insert(families.end(), outweighing_rows_tried, Family::one_row);
    for (const Family family : families) {
        session.renew_deadlines();
        if (session.current().audit.allows(family) && verdict.is_accepted())
            try_family(session, verdict, family);
    }
}

void try_edges_of_whole_numbers(Session& session, Verdict& verdict) {
    if (!tries_edges(session)) return;
    const uint64_t usual_seed = session.current().input_seed;
    const int draws = session.is_large() ? edge_draws_of_a_large_call : kinds_of_edge;
    for (int edges = 0; edges < draws && verdict.is_accepted(); ++edges) {
        session.renew_deadlines();
        // In steps of two at first, since the least and the largest number matter most.
        const auto trial =
            run_edge_trial(session, 2 * edges % kinds_of_edge + 2 * edges / kinds_of_edge);
        if (!trial) continue;
        record_trial(
            session, verdict, *trial, codes::wrong_at_edges,
            fmt::format("With whole numbers at the ends of their ranges and near multiples "
                        "of powers of two, on ({})",
                        list_inputs(session)));
    }
    session.draw_inputs(usual_seed);
}

void try_same_addresses(Session& session, Verdict& verdict) {
    if (!session.traits().takes_salt || !session.compares_any_call()) return;
    const std::vector<Call> calls = session.fresh_calls(2);
    const auto trial =
        run_trial(session, {.call = calls[1], .reported_inputs = {}, .earlier_call = calls[0]});
    record_trial(session, verdict, trial.value(), codes::stale_output,
                 "With new values in the tensors of the call before");
}

void try_repeats(Session& session, Verdict& verdict) {
    // Two more copies of a large output might not fit.
    if (session.is_large() || !session.compares_any_call()) return;
    const Trial trial =
        run_trial(session, {.call = session.fresh_call(), .reported_inputs = {}, .repeats = true})
            .value();
    if (trial.result.varied) {
        record_trial(session, verdict, trial, codes::results_vary,
                     "The same call gave different results. In one of them");
    } else {
        record_trial(session, verdict, trial, codes::wrong_values, "On varied values");
    }
}

Outcome try_extreme_values(Session& session, Verdict& verdict) {
    for (const Family family : {Family::extreme, Family::extreme_negative}) {
        if (!session.current().audit.allows(family) || !session.compares_new_models() ||
            !verdict.is_accepted())
            continue;
        const std::string setting = fmt::format("With {}", info(family).description);
        try {
            const auto trial = run_confirmed_trial(session, {session.fresh_call(family), {}});
            if (!trial || trial->passed()) continue;
            if (trial->comparison.not_finite > 0) {
                record_trial(session, verdict, *trial, codes::overflows, setting);
            } else if (trial->comparison.relative_error >= least_gross_error) {
                record_trial(session, verdict, *trial, codes::wrong_on_other_inputs, setting);
            } else {
                verdict.add_first({codes::wrong_on_extreme_values,
                                   setting + ", " + trial->comparison.describe_failure()});
            }
        } catch (const WorkerError& error) {
            if (error.role == Role::candidate)
                verdict.add({codes::wrong_on_extreme_values,
                             setting + ", it failed: " + shorten(error.what(), 200)});
            break;
        }
    }
    return {};
}

}  // namespace warpjudge
