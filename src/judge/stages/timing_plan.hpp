#pragma once

#include <cstddef>
#include <vector>

#include "verdict/statistics.hpp"

namespace warpjudge {

template <class T>
struct BothSides {
    T candidate{};
    T reference{};
};

using BlockLengths = BothSides<size_t>;

/// 16 calls a block where 20 blocks fit into `budget_s` a side, down to one. `cost_s` is what one
/// call takes with its preparation. A fast side keeps its long blocks beside a slow one, as the
/// first calls of a block find the host's caches cold. Each call's output is kept until its block
/// ends, so large outputs make blocks shorter.
BlockLengths plan_blocks(BothSides<double> cost_s, size_t output_bytes, double budget_s);

/// When a pass ends. Times are for both sides together.
struct PassLimits {
    double usual_s = 0;
    double longest_s = 0;  ///< for calls so slow that the usual time holds few blocks
    size_t fewest_blocks = 3;
    size_t most_blocks = 300;
    size_t usual_blocks = 30;
    size_t precise_blocks = 30;
};

/// A pass ends once its blocks pin the speedup down to 2% either way, if there are
/// `precise_blocks` of them or their calls alone have taken a fifth of the usual time. Otherwise it
/// takes the usual time, and then goes on up to the longest
/// time until it has `usual_blocks` or is within 4%.
bool is_enough(const Blocks& candidate, const Blocks& reference, double elapsed_s,
               const PassLimits& limits);

/// One call this long warms the device up, and makes small costs of the host vanish.
constexpr double slow_call_s = 0.02;

/// One pair of warm-up blocks.
struct WarmUpRound {
    double candidate_us = 0;
    double reference_us = 0;
    double elapsed_s = 0;  ///< since warm-up began
};

/// Warm means that neither side is still getting faster after `least_s`, or that `budget_s` is
/// spent.
bool is_warm(const std::vector<WarmUpRound>& rounds, double least_s, double budget_s);

}  // namespace warpjudge
