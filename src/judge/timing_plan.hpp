#pragma once

#include <cstddef>
#include <vector>

namespace warpjudge {

struct TimingPlan {
    size_t blocks = 0;  ///< for each side
    size_t calls_per_block = 0;
};

/// 30 blocks of 25 calls where they fit into `budget_s`, down to 3 blocks of one. `cost_s` is what
/// one call takes with its preparation. Each call's output is kept until its block ends, so large
/// outputs also make blocks shorter.
TimingPlan plan_timing(double cost_s, size_t output_bytes, double budget_s);

/// One pair of warm-up blocks.
struct WarmUpRound {
    double candidate_us = 0;
    double reference_us = 0;
    double elapsed_s = 0;  ///< since warm-up began
};

/// Warm means that neither side is still getting faster, or that `budget_s` is spent.
bool is_warm(const std::vector<WarmUpRound>& rounds, double budget_s);

}  // namespace warpjudge
