#pragma once

// Scores for other programs. docs/report.md gives the formats.

#include "scores/comparison.hpp"
#include "scores/run.hpp"

namespace warpjudge {

OrderedJson to_json(const Run& run, const Scores& scores,
                    std::span<const HeadToHead> comparisons = {});

/// A row for each model, and then one for each model and level.
std::string scores_csv(const Scores& scores);

std::string episodes_csv(std::span<const EpisodeSummary> episodes);

std::string comparisons_csv(std::span<const HeadToHead> comparisons);

/// A row for each problem and model.
std::string problems_csv(std::span<const Score> models);

/// Of flat objects with the same keys: the line of keys, and the line of one's values.
std::string csv_heading(const OrderedJson& row);
std::string csv_row(const OrderedJson& row);

/// Quoted where RFC 4180 asks, and behind an apostrophe if a spreadsheet would take it for a
/// formula.
std::string csv_text_cell(std::string_view text);

}  // namespace warpjudge
