#pragma once

#include "sweep/engine.hpp"

namespace warpjudge::sweep {

struct RejudgeOptions {
    std::string run;  ///< which is only read
    fs::path problems;
    std::string out;
    CheckOptions check;
    bool takes_recorded_precision = true;  ///< where there is one, in place of `check.precision`
    std::optional<std::string> variant;    ///< for candidates whose folder is named after none
    // Whatever is empty takes all.
    std::set<int> levels;
    std::set<int> ids;
};

/// Judges each candidate as an episode without turns, writes `eval_results.json`, and lists what
/// has changed. Returns the exit code.
int rejudge(const RejudgeOptions& options, const EngineOptions& engine);

}  // namespace warpjudge::sweep
