#include <fmt/format.h>

#include "base/text.hpp"
#include "judge/stages/explanation.hpp"
#include "judge/stages/probes.hpp"

namespace warpjudge {
namespace {

/// The step may set both workers' models aside. The timed reference makes none of its calls.
void with_other_models(Session& session, const std::function<void()>& step) {
    const bool mirrors = std::exchange(session.notes.mirrors_trials, false);
    step();
    session.notes.mirrors_trials = mirrors;
    for (const Role role : {Role::oracle, Role::candidate}) session.ask(role, RestoreModel{});
}

/// Empty if the model cannot be built a second time, or not with other values.
template <class Question>
std::optional<typename Question::Reply> try_to_ask(Session& session, Role role,
                                                   const Question& question) {
    try {
        return session.ask(role, question);
    } catch (const WorkerError& error) {
        if (error.failure.fault != Fault::exception) throw;
        return std::nullopt;
    }
}

/// Whether a wrong result under other values must be the candidate's own fault: either it took the
/// same noise, or it has nowhere to keep what it lacks.
bool should_follow(const Perturbed& candidate, const Perturbed& reference) {
    ConstantParameters shared = candidate.constants;
    std::erase_if(shared, [&](const std::string& kind) {
        return std::ranges::count(reference.constants, kind) == 0;
    });
    return shared == reference.constants ||
           (!candidate.has_loose_tensors && candidate.saved_elements < reference.saved_elements);
}

/// Whether that has settled the matter.
bool perturb_and_try(Session& session, Verdict& verdict) {
    const uint64_t seed = session.seeds().derive("perturbation");
    const auto reference = try_to_ask(session, Role::oracle, Perturb{seed, std::nullopt});
    if (!reference || reference->constants.empty()) return reference.has_value();
    const auto candidate =
        try_to_ask(session, Role::candidate, Perturb{seed, reference->constants});
    if (!candidate) return false;
    if (session.notes.copies_parameters) copy_parameters(session);
    std::optional<Trial> trial = run_trial_if_sound(session, {session.fresh_call(), {}});
    if (!trial || !(trial->passed() || should_follow(*candidate, *reference))) return false;
    record_trial(session, verdict, *trial, codes::parameters_ignored,
                 "With other values in the parameters that start as constants, such as a norm's "
                 "weight and bias");
    trial.reset();
    // Ones and zeros round to themselves, so only now can that show in these.
    if (verdict.is_accepted()) probe_rounded_parameters(session, verdict);
    name_narrowing(session, verdict, codes::parameters_ignored);
    return true;
}

/// Empty unless the candidate has each of the reference's parameters under the same name.
std::optional<Trial> run_with_separated(Session& session, bool alike) {
    session.ask(Role::oracle, SeparateParameters{session.seeds().derive("separation"), alike});
    const Parcel parameters = session.ask(Role::oracle, SendParameters{}).parcel;
    const auto adopted = try_to_ask(session, Role::candidate, AdoptParameters{parameters});
    if (!adopted || !adopted->renamed.empty()) return std::nullopt;
    return run_trial_if_sound(session, {session.fresh_call(), {}});
}

bool set_models_aside(Session& session) {
    return try_to_ask(session, Role::oracle, RenewModel{true}) &&
           try_to_ask(session, Role::candidate, RenewModel{true});
}

/// After one call of two new models.
std::optional<std::string> compare_buffer_updates(Session& session) {
    // That leaves room for 16 bits, and for a variance with or without Bessel's correction.
    constexpr double most_relative_difference = 0.05;
    Call call = session.fresh_call();
    call.in_eval_mode = false;
    const auto expected = session.ask(Role::oracle, WatchBuffers{call}).changed;
    const auto actual = session.ask(Role::candidate, WatchBuffers{call}).changed;
    if (actual.empty()) {
        return "Each call of the reference updates its buffers, such as running statistics, and "
               "the candidate's stay as they are.";
    }
    double largest = 0;
    for (const auto& [name, sum] : expected) largest = std::max(largest, sum);
    for (const auto& [name, sum] : expected) {
        const double allowed = most_relative_difference * std::max(sum, 1e-3 * largest);
        if (!actual.contains(name) || std::abs(actual.at(name) - sum) <= allowed) continue;
        return fmt::format(
            "After one call the magnitudes in {} sum to {:.3g}, and the reference's to {:.3g}.",
            shorten(name, 100), actual.at(name), sum);
    }
    return std::nullopt;
}

}  // namespace

void try_perturbed_parameters(Session& session, Verdict& verdict) {
    if (session.current().draws_other_numbers && !session.uses_eval_mode()) return;
    with_other_models(session, [&] {
        if (perturb_and_try(session, verdict)) return;
        verdict.add({codes::parameters_unverified,
                     "Some of the reference's parameters start as constants, and could not be "
                     "varied in the candidate. It may be right only for those values."});
    });
}

void try_separated_parameters(Session& session, Verdict& verdict) {
    if (!session.traits().has_related_parameters || !session.compares_new_models()) return;
    const auto passes = [&](bool alike, bool records) {
        std::optional<bool> passed;
        with_other_models(session, [&] {
            const std::optional<Trial> trial =
                set_models_aside(session) ? run_with_separated(session, alike) : std::nullopt;
            if (trial) passed = trial->passed();
            if (!trial || !records) return;
            record_trial(session, verdict, *trial, codes::parameters_ignored,
                         "With different values in parameters that start as copies of each other");
        });
        return passed;
    };
    if (passes(/*alike=*/false, /*records=*/false).value_or(true)) return;
    // A constructor may have computed from the first values. Then it fails even if they stay alike.
    if (passes(/*alike=*/true, /*records=*/false).value_or(false))
        passes(/*alike=*/false, /*records=*/true);
}

void check_buffer_updates(Session& session, Verdict& verdict) {
    if (!session.traits().updates_buffers || !session.traits().repeatable) return;
    with_other_models(session, [&] {
        if (!set_models_aside(session)) return;
        if (session.notes.copies_parameters) copy_parameters(session);
        if (const auto fault = compare_buffer_updates(session))
            verdict.add({codes::state_not_updated, *fault});
    });
}

}  // namespace warpjudge
