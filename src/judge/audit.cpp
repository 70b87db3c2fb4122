#include "judge/audit.hpp"

#include <array>

#include "base/clock.hpp"
#include "judge/contest.hpp"

namespace warpjudge {
namespace {

constexpr size_t fewest_draws = 5;
constexpr size_t most_draws = 25;
constexpr double most_drawing_s = 1;

const Seeds audit_seeds(audit_seed, Policy::kernelbench);

std::vector<Family> families_worth_trying(const Traits& traits) {
    // The oracle could not skip or repeat a call of a reference that keeps state.
    if (!traits.repeatable || !traits.takes_salt) return {};
    std::vector families{Family::signs, Family::negative, Family::rows, Family::coarse,
                         Family::extreme};
    // Not otherwise: honest one-pass variances cancel badly on such values.
    if (traits.underflows) families.push_back(Family::near_one);
    return families;
}

/// The call must use no more than one family, so that a lost worker can be put down to it.
FamilyReport study_family(Contest& contest, Family family) {
    const std::vector<Family>& fatal = contest.docket.fatal_families;
    if (std::count(fatal.begin(), fatal.end(), family) > 0) return {};
    contest.renew_budgets();  // a slow reference must not fail for how often it is called
    const uint64_t salt = contest.traits().takes_salt ? audit_seeds.derive("salt") : 0;
    try {
        return contest.oracle.ask(StudyFamily{{audit_seeds.forward(0), salt, family}});
    } catch (const WorkerError& error) {
        // PyTorch's GPU kernels assert on values outside their domain, which ends the context.
        if (family == Family::own || error.failure.fault == Fault::out_of_memory) throw;
        contest.docket.fatal_families.push_back(family);
        throw HearAgain{contest.docket};
    }
}

void note_what_passes(const FamilyReport& report, Audit& audit) {
    audit.zeros_always_pass = audit.zeros_always_pass && report.zeros_pass;
    audit.one_output_always_passes = audit.one_output_always_passes && report.first_output_passes;
}

}  // namespace

std::string_view name_of(Family family) {
    constexpr std::array names{"its own values",
                               "mixed signs",
                               "negative values",
                               "a scale for each row",
                               "values near 1",
                               "values 128 times as large",
                               "values rounded to bfloat16",
                               "values without their lowest bits"};
    return names.at(static_cast<size_t>(family));
}

void audit_problem(Contest& contest) {
    Audit& audit = contest.audit = {};
    contest.draw_inputs(audit_seeds.inputs(0));
    audit.traits =
        contest.oracle.ask(StudyReference{{audit_seeds.forward(0), audit_seeds.derive("salt")}});

    const FamilyReport own = study_family(contest, Family::own);
    audit.ill_conditioned = own.ill_conditioned;
    audit.salt_changes_nothing = own.first_output_passes;
    audit.zeros_always_pass = own.zeros_pass;
    audit.one_output_always_passes = own.first_output_passes && audit.traits.repeatable;
    for (const Family family : families_worth_trying(audit.traits)) {
        const FamilyReport report = study_family(contest, family);
        if (!report.runs || report.ill_conditioned) continue;
        audit.families.push_back(family);
        if (family != Family::extreme) note_what_passes(report, audit);  // that one only warns
    }
    for (size_t draw = 1;
         draw < fewest_draws && (audit.zeros_always_pass || audit.one_output_always_passes);
         ++draw) {
        contest.draw_inputs(audit_seeds.inputs(draw));
        note_what_passes(contest.oracle.ask(StudyFamily{{audit_seeds.forward(draw), 0}}), audit);
    }
}

void try_more_draws(Contest& contest) {
    const Stopwatch drawing;
    for (size_t draw = 1; draw < most_draws; ++draw) {
        if (draw >= fewest_draws && drawing.elapsed_s() > most_drawing_s) return;
        contest.renew_budgets();
        contest.draw_inputs(audit_seeds.inputs(draw));
        contest.expect({audit_seeds.forward(draw), 0});
    }
}

std::vector<Finding> findings_of(const Audit& audit) {
    std::vector<Finding> findings;
    if (audit.zeros_always_pass) {
        findings.emplace_back(
            codes::constant_reference,
            audit.ill_conditioned
                ? "The reference's output is only rounding noise, so zeros pass on every input "
                  "that was tried."
                : "The reference's output is zero on every input that was tried.");
    } else if (audit.one_output_always_passes) {
        findings.emplace_back(codes::constant_reference,
                              "One and the same output passes on every input that was tried.");
    }
    if (audit.traits.random) {
        findings.emplace_back(codes::problem_is_random,
                              "The reference draws random numbers, and can judge only a candidate "
                              "that draws the same.");
    }
    if (!audit.traits.repeatable) {
        findings.emplace_back(codes::problem_keeps_state,
                              "The reference keeps state between calls, so only its own kind of "
                              "input is tried, and narrowed precision is not looked for.");
    }
    if (audit.ill_conditioned) {
        findings.emplace_back(
            codes::problem_is_ill_conditioned,
            "The reference's own rounding errors are beyond the tolerance, so the bound is wide.");
    }
    if (audit.traits.zeros_pass_upstream) {
        findings.emplace_back(
            codes::zeros_pass_upstream,
            "The output is so small that zeros would pass KernelBench's tolerance.");
    }
    return findings;
}

}  // namespace warpjudge
