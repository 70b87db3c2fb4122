#pragma once

#include "scores/scores.hpp"

namespace warpjudge {

/// Beyond this, pairs are too many to read, and each model is compared with the best alone.
inline constexpr size_t most_models_in_all_pairs = 8;

/// Two models of one judge and timer, on the problems where both have a scored episode under the
/// same conditions.
struct HeadToHead {
    const Score* model = nullptr;
    const Score* versus = nullptr;
    size_t problems = 0;
    size_t ahead = 0;  ///< problems where `model` has the higher fast_1
    size_t behind = 0;
    Estimate fast_0;  ///< its own, less that of `versus`
    Estimate fast_1;
    Estimate speedup_at_1;  ///< its own, over that of `versus`
};

/// Every pair that shares a problem, or only those with the model that `versus` names. They point
/// into `models`. Throws Rejection if there is no such model.
std::vector<HeadToHead> compare_models(std::span<const Score> models, std::string_view versus = {});

/// One row of the table of problems by models.
struct ProblemRow {
    ProblemKey problem;
    std::vector<const Attempts*> attempts;  ///< of each model; null if none was scored
};

/// Every problem that any model has finished, in order. The rows point into `models`.
std::vector<ProblemRow> problems_by_models(std::span<const Score> models);

}  // namespace warpjudge
