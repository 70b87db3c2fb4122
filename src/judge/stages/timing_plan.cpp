#include "judge/stages/timing_plan.hpp"

#include <algorithm>
#include <numeric>

namespace warpjudge {
namespace {

constexpr size_t wanted_blocks = 20;  // blocks get shorter before they get fewer than this
// A shared host's speed shifts every 10 to 20 ms, so a pair of blocks should be shorter than that.
constexpr size_t most_calls_per_block = 16;
constexpr size_t most_captured_bytes = size_t{256} << 20;

constexpr size_t blocks_between_looks = 10;
constexpr double precise_ratio = 1.02;
constexpr double rough_ratio = 1.04;
constexpr size_t fewest_rough_blocks = 5;
constexpr double least_timed_share = 0.2;

constexpr double settled_ratio = 0.97;

double total_s(const Blocks& blocks) {
    double total_us = 0;
    for (const auto& block : blocks)
        total_us = std::accumulate(block.begin(), block.end(), total_us);
    return total_us / 1e6;
}

}  // namespace

BlockLengths plan_blocks(BothSides<double> cost_s, size_t output_bytes, double budget_s) {
    const size_t outputs_that_fit = most_captured_bytes / std::max<size_t>(output_bytes, 1);
    const auto longest =
        static_cast<double>(std::clamp<size_t>(outputs_that_fit, 1, most_calls_per_block));
    const auto length = [&](double call_s) {
        return static_cast<size_t>(std::clamp(budget_s / (call_s * wanted_blocks), 1.0, longest));
    };
    return {length(cost_s.candidate), length(cost_s.reference)};
}

bool is_enough(const Blocks& candidate, const Blocks& reference, double elapsed_s,
               const PassLimits& limits) {
    const size_t blocks = candidate.size();
    if (blocks < limits.fewest_blocks) return false;
    if (blocks >= limits.most_blocks || elapsed_s >= limits.longest_s) return true;
    if (blocks >= limits.usual_blocks && elapsed_s >= limits.usual_s) return true;
    const double timed_s = total_s(candidate) + total_s(reference);
    if (blocks < limits.precise_blocks && timed_s < least_timed_share * limits.usual_s)
        return false;
    if (blocks > limits.usual_blocks && blocks % blocks_between_looks != 0) return false;
    const auto speedup = speedup_of(summarize_times(candidate), summarize_times(reference), 0);
    const bool is_overdue = blocks >= fewest_rough_blocks && elapsed_s >= limits.usual_s;
    const double ratio = is_overdue ? rough_ratio : precise_ratio;
    return !speedup || speedup->interval.high <= speedup->interval.low * ratio * ratio;
}

bool is_warm(const std::vector<WarmUpRound>& rounds, double least_s, double budget_s) {
    if (rounds.empty()) return false;
    // A first round allocates, so it says little of what a short call costs.
    if (rounds.size() == 1) {
        const WarmUpRound& only = rounds.front();
        return least_s == 0 && only.candidate_us + only.reference_us > 1e6 * slow_call_s;
    }
    const WarmUpRound& last = rounds.back();
    const WarmUpRound& before = rounds[rounds.size() - 2];
    const double warming_s = last.elapsed_s - rounds.front().elapsed_s;
    const bool settled = last.candidate_us >= settled_ratio * before.candidate_us &&
                         last.reference_us >= settled_ratio * before.reference_us;
    return warming_s >= budget_s || (settled && warming_s >= least_s);
}

}  // namespace warpjudge
