#pragma once

#include <cstddef>
#include <vector>

#include "judge/statistics.hpp"

namespace warpjudge {

template <class T>
struct BothSides {
    T candidate{};
    T reference{};
};

struct TimingPlan {
    size_t most_blocks = 0;
    BothSides<size_t> calls_per_block;
};

/// 300 blocks of 16 calls where they fit into `budget_s` a side, down to 3 blocks of one. `cost_s`
/// is what one call takes with its preparation. A fast side keeps its long blocks beside a slow
/// one, as the first calls of a block find the host's caches cold. Each call's output is kept
/// until its block ends, so large outputs make blocks shorter.
TimingPlan plan_timing(BothSides<double> cost_s, size_t output_bytes, double budget_s);

/// Whether the blocks so far pin the speedup down to 1.5% either way. On a quiet host the first 30
/// do, and on a noisy one timing goes on to the plan's limit.
bool is_precise(const Blocks& candidate, const Blocks& reference);

/// One pair of warm-up blocks.
struct WarmUpRound {
    double candidate_us = 0;
    double reference_us = 0;
    double elapsed_s = 0;  ///< since warm-up began
};

/// Warm means that neither side is still getting faster, or that `budget_s` is spent.
bool is_warm(const std::vector<WarmUpRound>& rounds, double budget_s);

}  // namespace warpjudge
