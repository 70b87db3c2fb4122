#pragma once

#include "report/figures.hpp"
#include "scores/comparison.hpp"
#include "scores/run.hpp"

namespace warpjudge {

constexpr const char* pages_folder = "pages";

/// A record's page, from the report's folder. It stays the same as the run grows.
std::string page_name_of(std::string_view record);

/// Whether `page_name_of` could have given it.
bool is_page_name(const fs::path& file);

/// The class in style.css.
std::string_view tone_of(Standing standing);

/// `run_name` labels the link to the overview, and is unset if this page is the whole report.
/// Throws std::runtime_error for a field of the wrong type.
std::string episode_page(const Record& record, const EpisodeSummary& summary,
                         const std::optional<std::string>& run_name);

std::string overview_page(const Run& run, const Scores& scores,
                          std::span<const HeadToHead> comparisons,
                          std::span<const RunFigure> figures);

/// The table of problems by models.
std::string problems_page(const Run& run, const Scores& scores);

}  // namespace warpjudge
