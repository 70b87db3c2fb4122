#include "judge/stress.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace warpjudge {
namespace {

/// Judges on the first sizes of this tier that the reference can take.
std::optional<Finding> judge_first_of(const std::string& tier, const std::vector<OtherSizes>& all,
                                      Verdict& verdict, const JudgeResized& judge) {
    std::string why_not = "no constant of the problem shapes its inputs.";
    for (const OtherSizes& sizes : all) {
        if (sizes.tier != tier) continue;
        const Verdict there = judge(sizes.source);
        Finding error = there.error();
        if (!there.is_accepted() && !is_candidates_fault(there.status)) {
            why_not = shorten(error.message, 300);
            continue;
        }
        verdict.stress.push_back({tier, sizes.changes, there.status});
        if (there.is_accepted()) return std::nullopt;
        error.message = fmt::format("With {}: {}", shorten(sizes.changes, 200), error.message);
        if (error.is(codes::wrong_values)) {
            error.fix =
                "It is right at the problem's own sizes. Check the last partial tile, and any size "
                "that is fixed in the code.";
        }
        verdict.correctness = there.correctness;
        verdict.saved_failure = there.saved_failure;
        return error;
    }
    return Finding(codes::stress_skipped,
                   fmt::format("It was not judged at {} sizes: {}", tier, why_not));
}

}  // namespace

void judge_other_sizes(const std::vector<OtherSizes>& all, Verdict& verdict,
                       const JudgeResized& judge) {
    for (const char* tier : stress_tiers) {
        if (!verdict.is_accepted()) return;
        if (std::optional<Finding> finding = judge_first_of(tier, all, verdict, judge)) {
            finding->workload = tier;
            verdict.add(std::move(*finding));
        }
    }
}

}  // namespace warpjudge
