#include "judge/stress.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "judge/sizes.hpp"
#include "worker/script.hpp"

namespace warpjudge {
namespace {

std::vector<Resized> alternatives_for(const Source& problem) {
    try {
        return stress_sizes(problem);
    } catch (const ScriptFailed&) {
        return {};
    }
}

/// Judges at the first of the tier's sizes that the reference can take.
void judge_tier(const std::string& tier, const std::vector<Resized>& alternatives, Verdict& verdict,
                const HearResized& hear) {
    std::string why_not = "no constant of the problem shapes its inputs.";
    for (const Resized& resized : alternatives) {
        if (resized.tier != tier) continue;
        const Verdict there = hear(resized.text);
        if (exit_code_of(there.status()) > 1) {
            why_not = shorten(there.findings.front().message, 300);
            continue;
        }
        verdict.stress.push_back({tier, resized.changes, there.status()});
        if (there.status() == Status::accepted) return;
        Finding error = there.findings.front();
        error.message = fmt::format("With {}: {}", shorten(resized.changes, 200), error.message);
        verdict.saved_failure = there.saved_failure;
        return verdict.add(std::move(error));
    }
    verdict.add(
        {codes::stress_skipped, fmt::format("It was not judged at {} sizes: {}", tier, why_not)});
}

}  // namespace

void judge_at_other_sizes(Verdict& verdict, const Source& problem, const HearResized& hear) {
    const std::vector<Resized> alternatives = alternatives_for(problem);
    for (const char* tier : {"awkward", "larger"}) {
        if (verdict.status() == Status::accepted) judge_tier(tier, alternatives, verdict, hear);
    }
    verdict.withhold_credit();
}

}  // namespace warpjudge
