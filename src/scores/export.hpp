#pragma once

// Scores for other programs. docs/report.md gives the formats.

#include "scores/run.hpp"
#include "scores/scores.hpp"

namespace warpjudge {

OrderedJson to_json(const Run& run, const Scores& scores);

/// A row for each model, and then one for each model and level.
std::string scores_csv(const Scores& scores);

std::string episodes_csv(std::span<const EpisodeSummary> episodes);

/// Quoted where RFC 4180 asks, and behind an apostrophe if a spreadsheet would take it for a
/// formula.
std::string csv_text_cell(std::string_view text);

}  // namespace warpjudge
