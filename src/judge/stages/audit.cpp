#include <fmt/format.h>

#include "base/sha256.hpp"
#include "judge/memo.hpp"
#include "judge/stages/stages.hpp"

namespace warpjudge {
namespace {

constexpr int audit_format = 4;  // changes with what an audit would find

constexpr size_t fewest_draws = 5;
constexpr size_t most_draws = 25;
constexpr double most_drawing_s = 1;

// These are KernelBench's, under which its problems are known to work or not.
const Seeds audit_seeds(upstream_seed, /*as_upstream=*/true);

// The first is enough for He's initial values in place of PyTorch's. The last is for a network that
// saturates.
constexpr std::array weight_gains{2.5, 6.0, 16.0, 0.125};

std::vector<Family> families_worth_trying(const Session& session) {
    const Traits& traits = session.traits();
    const bool has_fractions = std::ranges::any_of(session.inputs(), &Node::continuous);
    if (!traits.renewable || !traits.takes_salt || !has_fractions) return {};
    std::vector families{Family::signs, Family::negative, Family::rows, Family::small,
                         Family::zero_rows};
    // Honest one-pass variances cancel badly on values near 1, so those are tried only if needed.
    if (traits.underflows) families.push_back(Family::near_one);
    if (traits.repeatable) families.push_back(Family::coarse);
    families.insert(families.end(),
                    {Family::large, Family::spikes, Family::extreme, Family::extreme_negative});
    if (traits.has_few_outputs) families.push_back(Family::one_row);
    if (std::ranges::count_if(session.inputs(), &Node::continuous) > 1)
        families.push_back(Family::faint);
    // Each of these has cost a worker, so the kinds that would fail alike are left out too.
    for (const Family fatal : session.notes.fallbacks.fatal_families) {
        std::erase_if(families, [&](Family family) {
            return family == fatal || (info(fatal).grows && info(family).grows) ||
                   (info(fatal).negates && info(family).negates);
        });
    }
    return families;
}

FamilyReport study_family(Session& session, Family family, bool tries_guesses) {
    session.renew_deadlines();  // a slow reference must not fail for how often it is called
    const uint64_t salt = session.traits().takes_salt ? audit_seeds.derive("salt") : 0;
    return session.ask(Role::oracle,
                       StudyFamily{{audit_seeds.forward(0), salt, family}, tries_guesses});
}

void note_what_passes(const FamilyReport& report, Audit& audit) {
    audit.zeros_always_pass = audit.zeros_always_pass && report.zeros_pass;
    audit.one_output_always_passes = audit.one_output_always_passes && report.first_output_passes;
}

Outcome study_other_families(Session& session) {
    Audit& audit = session.current().audit;
    for (const Family family : families_worth_trying(session)) {
        try {
            // Only an overflow rejects a kernel on extreme values, and a constant has none.
            const bool is_extreme = family == Family::extreme || family == Family::extreme_negative;
            const bool tries_guesses = audit.is_constant() && !is_extreme;
            const FamilyReport report = study_family(session, family, tries_guesses);
            if (!report.runs) continue;
            audit.families.push_back(family);
            if (tries_guesses) note_what_passes(report, audit);
        } catch (const WorkerError& error) {
            if (error.failure.fault == Fault::out_of_memory) throw;
            // PyTorch's GPU kernels assert on values outside their domain, which ends the context.
            Fallbacks fallbacks = session.notes.fallbacks;
            fallbacks.fatal_families.push_back(family);
            return Retry{fallbacks,
                         fmt::format("the reference failed on {}", info(family).description)};
        }
    }
    return {};
}

/// A running maximum repeats any one call, but not after larger values.
bool repeats_first_output(Session& session) {
    try {
        return session.traits().repeatable &&
               session.ask(Role::oracle, StudyFamily{{audit_seeds.forward(0), 0}})
                   .first_output_passes;
    } catch (const WorkerError& error) {
        if (error.failure.fault != Fault::exception) throw;
        return false;
    }
}

FamilyReport study_own_inputs(Session& session, double weight_gain) {
    session.current().audit.weight_gain = weight_gain;
    session.current().audit.traits = session.ask(
        Role::oracle,
        StudyReference{{audit_seeds.forward(0), audit_seeds.derive("salt")}, weight_gain});
    return study_family(session, Family::own, true);
}

/// Under PyTorch's initial values the input dies out in a deep network, and only the biases show.
FamilyReport study_with_visible_inputs(Session& session) {
    const FamilyReport as_written = study_own_inputs(session, 1);
    const Traits& traits = session.traits();
    if (!as_written.fades || !traits.has_parameters || !traits.takes_salt ||
        !session.rules().extends_trials)
        return as_written;
    for (const double gain : weight_gains) {
        const FamilyReport report = study_own_inputs(session, gain);
        if (!report.fades && report.is_finite && !report.ill_conditioned) return report;
    }
    return study_own_inputs(session, 1);
}

/// There is one model for all cases, so the first decides on the gain of its weights.
Outcome study_case(Session& session) {
    Audit& audit = session.current().audit;
    const Case& first = session.cases().front();
    const bool is_first = &first == &session.current();
    session.renew_deadlines();
    if (!is_first) {
        session.reserve_memory(std::nullopt);
        session.ask(Role::oracle, RenewModel{});
    }
    session.draw_inputs(audit_seeds.inputs(0));
    const FamilyReport own = is_first ? study_with_visible_inputs(session)
                                      : study_own_inputs(session, first.audit.weight_gain);
    session.reserve_memory(audit.traits.need_bytes);
    audit.ill_conditioned = own.ill_conditioned;
    audit.salt_changes_nothing = own.first_output_passes;
    audit.zeros_always_pass = own.zeros_pass;
    audit.one_output_always_passes = own.first_output_passes && audit.traits.repeatable;
    if (Outcome retry = study_other_families(session)) return retry;
    audit.forgets_calls = !audit.families.empty() && repeats_first_output(session);
    for (size_t draw = 1; draw < fewest_draws && audit.is_constant(); ++draw) {
        session.draw_inputs(audit_seeds.inputs(draw));
        note_what_passes(session.ask(Role::oracle, StudyFamily{{audit_seeds.forward(draw), 0}}),
                         audit);
    }
    return {};
}

Audits audits_of(Session& session) {
    Audits audits;
    for (const Case& one : session.cases()) audits.emplace_back(one.workload, one.audit);
    return audits;
}

Outcome study_reference(Session& session) {
    session.reserve_memory(std::nullopt);
    session.load_model(Role::oracle, std::nullopt, upstream_seed);
    Audits blank;
    for (const Workload& workload :
         choose_workloads(session.ask(Role::oracle, ListWorkloads{}).all, session.settings()))
        blank.emplace_back(workload, Audit());
    session.start_cases(blank);
    for (const Case& one : session.cases()) {
        session.turn_to(one);
        if (Outcome retry = study_case(session)) return retry;
    }
    return {};
}

/// Finds shapes that only sometimes break the reference.
void try_more_draws(Session& session) {
    const double share_s = most_drawing_s / static_cast<double>(session.cases().size());
    for (const Case& one : session.cases()) {
        session.turn_to(one);
        if (!one.audit.traits.repeatable) session.ask(Role::oracle, RenewModel{});
        const Stopwatch drawing;
        for (size_t draw = 1; draw < most_draws; ++draw) {
            if (draw >= fewest_draws && drawing.elapsed_s() > share_s) break;
            session.renew_deadlines();
            session.draw_inputs(audit_seeds.inputs(draw));
            session.expect({audit_seeds.forward(draw), 0});
        }
    }
}

/// A flaw of any case is the problem's. But it is constant only if every case is, since a sum over
/// one element is a fair workload.
Audit over_all_cases(const Audits& audits) {
    Audit all = audits.front().second;
    Traits& traits = all.traits;
    bool is_constant = true;
    for (const auto& entry : audits) {
        const Audit& audit = entry.second;
        std::erase_if(all.families, [&](Family one) { return !audit.allows(one); });
        is_constant = is_constant && audit.is_constant();
        all.zeros_always_pass = all.zeros_always_pass && audit.zeros_always_pass;
        all.ill_conditioned = all.ill_conditioned || audit.ill_conditioned;
        traits.random = traits.random || audit.traits.random;
        traits.repeatable = traits.repeatable && audit.traits.repeatable;
        traits.renewable = traits.renewable && audit.traits.renewable;
        traits.has_measurable_noise =
            traits.has_measurable_noise && audit.traits.has_measurable_noise;
        traits.zeros_pass_upstream = traits.zeros_pass_upstream && audit.traits.zeros_pass_upstream;
        traits.need_bytes = std::max(traits.need_bytes, audit.traits.need_bytes);
    }
    all.one_output_always_passes = is_constant;
    return all;
}

void report_audit(const Audit& audit, const Rules& rules, Verdict& verdict) {
    const Traits& traits = audit.traits;
    verdict.audit = {traits.random,       !traits.repeatable,         audit.ill_conditioned,
                     audit.is_constant(), traits.zeros_pass_upstream, {},
                     traits.need_bytes,   audit.weight_gain};
    for (const Family family : audit.families)
        verdict.audit->families.emplace_back(info(family).key);
    const auto add_if = [&](bool holds, const Code& code, const char* message) {
        if (holds) verdict.add({code, message});
    };
    add_if(audit.is_constant() && rules.refuses_unfit_problem, codes::constant_reference,
           !audit.zeros_always_pass
               ? "One and the same output passes on every input that was tried."
           : audit.ill_conditioned
               ? "The reference's output is only rounding noise, so zeros pass on every input that "
                 "was tried."
               : "The reference's output is zero on every input that was tried.");
    add_if(traits.random, codes::problem_is_random,
           "The reference draws random numbers. A candidate that draws others is judged by its "
           "distribution, which shows less.");
    add_if(!traits.repeatable, codes::problem_keeps_state,
           traits.renewable
               ? "The reference keeps state between calls, so narrowed precision is not looked for."
               : "The reference keeps state outside its model, so only its own kind of input is "
                 "tried, against a fixed tolerance.");
    add_if(audit.ill_conditioned, codes::problem_is_ill_conditioned,
           "The reference amplifies its own rounding errors, so the bound is wide.");
    add_if(traits.renewable && !traits.has_measurable_noise && !rules.upstream_bound,
           codes::noise_unmeasured,
           "The reference's arithmetic cannot be followed, so the bound is a fixed tolerance.");
    if (audit.weight_gain != 1) {
        verdict.add({codes::weights_rescaled,
                     fmt::format("The input hardly reaches the reference's output, so both models' "
                                 "random weights were multiplied by {:g}.",
                                 audit.weight_gain)});
    }
    add_if(traits.zeros_pass_upstream, codes::zeros_pass_upstream,
           "The output is so small that zeros would pass KernelBench's tolerance.");
}

/// A file that patches PyTorch, or registers an operator, cannot run twice in one process.
bool oracle_can_load_again(Session& session) {
    session.drop_inputs();
    try {
        return session.ask(Role::oracle, Unload{}).as_before;
    } catch (const WorkerError& error) {
        if (error.failure.fault != Fault::exception) throw;
        return false;
    }
}

Outcome prepare_trials(Session& session, bool oracle_has_audited) {
    const uint64_t seed = session.seeds().construction();
    Retry with_new_oracle{session.notes.fallbacks, "the problem cannot be loaded twice"};
    with_new_oracle.fallbacks.audits = audits_of(session);
    with_new_oracle.fallbacks.audit_reads = session.problem_reads();
    if (oracle_has_audited && !oracle_can_load_again(session)) return with_new_oracle;
    try {
        session.load_model(Role::oracle, std::nullopt, seed);
    } catch (const WorkerError& error) {
        if (!oracle_has_audited || error.failure.fault != Fault::exception) throw;
        return with_new_oracle;
    }
    session.draw_inputs(session.seeds().inputs(0));
    session.load_model(Role::reference, session.request().opponent, seed);
    // If tensors cannot cross here, that must show before the candidate could be blamed.
    session.give_inputs(Role::reference);
    session.notes.mirrors_trials = !session.settings().no_timing;
    return {};
}

}  // namespace

Outcome audit_problem(Session& session, Verdict& verdict) {
    const Settings& settings = session.settings();
    const bool has_candidate = session.request().candidate.has_value();
    // Every later verdict relies on these, so they are measured before any user's code has the
    // device.
    if (has_candidate && !settings.no_timing)
        session.notes.ceilings = session.find_ceilings(verdict);

    const Memo<Audits> memo({"audit", audit_format, sha256_hex(session.request().problem.text),
                             settings.precision, settings.bound(), settings.workloads,
                             settings.backward, session.software().torch,
                             verdict.hardware.value().name()});
    std::optional<Audits> known = session.notes.fallbacks.audits;
    if (!known && has_candidate) known = memo.find();
    session.leave_device();
    std::unique_ptr<CacheEntry> claim;
    if (!known && has_candidate) {
        claim = memo.claim();
        known = memo.find();
    }
    if (!known) {
        if (Outcome retry = study_reference(session)) return retry;
        if (Outcome retry = session.retry_if_short_of_memory()) return retry;
        if (session.problem_stands_alone()) memo.keep(audits_of(session));
    }
    claim.reset();
    const Audits audits = known ? *known : audits_of(session);
    session.start_cases(audits);
    const Audit all = over_all_cases(audits);
    session.reserve_memory(all.traits.need_bytes);
    report_audit(all, session.rules(), verdict);
    if (!verdict.is_accepted()) return {};
    if (has_candidate) return prepare_trials(session, !known);
    try_more_draws(session);
    return {};
}

}  // namespace warpjudge
