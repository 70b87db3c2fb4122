#include "judge/timing_plan.hpp"

#include <algorithm>

namespace warpjudge {
namespace {

constexpr size_t fewest_blocks = 3;
constexpr size_t most_blocks = 30;
constexpr size_t most_calls_per_block = 25;
constexpr size_t most_captured_bytes = size_t{256} << 20;

// An idle GPU's clocks need a while to rise, however steady the first calls look.
constexpr double least_warm_up_s = 0.1;
constexpr double settled_ratio = 0.97;

}  // namespace

TimingPlan plan_timing(double cost_s, size_t output_bytes, double budget_s) {
    const auto calls = static_cast<size_t>(
        std::clamp<double>(budget_s / cost_s, fewest_blocks, most_blocks * most_calls_per_block));
    const size_t blocks = std::min(calls, most_blocks);
    const size_t outputs_that_fit = most_captured_bytes / std::max<size_t>(output_bytes, 1);
    return {blocks, std::clamp<size_t>(outputs_that_fit, 1, calls / blocks)};
}

bool is_warm(const std::vector<WarmUpRound>& rounds, double budget_s) {
    // The first round compiles and autotunes, so it says nothing of what a call costs.
    if (rounds.size() < 2) return false;
    const WarmUpRound& last = rounds.back();
    const WarmUpRound& before = rounds[rounds.size() - 2];
    const double warming_s = last.elapsed_s - rounds.front().elapsed_s;
    const bool settled = last.candidate_us >= settled_ratio * before.candidate_us &&
                         last.reference_us >= settled_ratio * before.reference_us;
    return warming_s >= budget_s || (settled && warming_s >= least_warm_up_s);
}

}  // namespace warpjudge
