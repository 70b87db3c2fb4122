#pragma once

// A sweep's TOML file, ours or PopcornBench's. docs/sweep.md lists the keys.

#include "scores/expenses.hpp"
#include "sweep/problem_files.hpp"
#include "sweep/slurm.hpp"

namespace warpjudge::sweep {

struct SweptModel {
    std::string name;  ///< in folders and scores; `settings.name` is the provider's
    ModelSettings settings;
    std::optional<std::string> key_variable;
    size_t concurrency = 4;
    std::optional<Prices> prices;
};

struct SweepSettings {
    std::string name;
    fs::path folder;
    fs::path problems;
    Selection selection;
    size_t samples = 1;
    std::vector<SweptModel> models;
    std::optional<size_t> concurrency;
    std::optional<size_t> most_gpus;
    std::optional<std::string> backend;
    EpisodeBudgets budgets;
    std::vector<std::string> tools;  ///< empty for all
    CheckOptions check;
    SlurmSettings slurm;
    std::vector<std::string> notes;  ///< one for each key that is ignored
};

/// Throws Rejection, naming every fault with its line.
SweepSettings read_sweep_file(const fs::path& file);

/// "suite" stands for the bundled one, and any other text for a path from `base`.
fs::path problems_named(const std::string& name, const fs::path& base);

}  // namespace warpjudge::sweep
