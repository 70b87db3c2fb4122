#pragma once

// The plots of a run's scores. The overview shows them, and each is a file too, beside its data.

#include "report/plot.hpp"
#include "scores/scores.hpp"

namespace warpjudge {

constexpr const char* figures_folder = "figures";

/// How the data of every figure begin.
constexpr std::string_view figure_data_start = "model,judge,timer,score,value,low,high";

struct RunFigure {
    std::string name;  ///< its files' stem
    std::string title;
    Plot plot;
    std::string csv;
};

/// Those that have something to show, for each judge and timer. Each has the best 16 models.
std::vector<RunFigure> figures_of(const Scores& scores);

/// Whether `figures_of` could have given its stem.
bool is_figure_name(const fs::path& file);

}  // namespace warpjudge
