#pragma once

// The tables that follow the leaderboard, as columns for a page and as text for a terminal. Each is
// empty if it has nothing to say. Its first column names the rows.

#include "scores/comparison.hpp"
#include "scores/table.hpp"

namespace warpjudge {

std::vector<ScoreColumn> comparison_columns(std::span<const HeadToHead> comparisons,
                                            std::span<const Score> models);

std::vector<ScoreColumn> expenses_columns(std::span<const Score> models);

/// The intervals of the leaderboard, the comparisons, and tokens and cost, each under a heading.
std::string details_text(const Scores& scores, std::span<const HeadToHead> comparisons);

/// "1.41x 3/5" is the best speedup, and three correct of five.
std::string problems_text(std::span<const Score> models);

/// "$0.0042", "$1.25", "$1830".
std::string format_dollars(double dollars);

/// Its file's name, or else its id.
std::string name_of_problem(const ProblemKey& problem);

}  // namespace warpjudge
