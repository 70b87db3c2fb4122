#pragma once

// What an episode or a run records of how it judges, and must keep when it is resumed.

#include "base/files.hpp"
#include "judge/request.hpp"

namespace warpjudge {

/// Reads the baselines' files into `check.files`, so that no later edit reaches a verdict. Throws
/// Rejection.
void hold_baselines(CheckOptions& check);

/// The list with each file's path passed through `changed`.
std::string with_baseline_paths(const std::string& list,
                                const std::function<std::string(const fs::path&)>& changed);

/// Throws Rejection.
std::vector<Baseline> baselines_of(const CheckOptions& check);

/// As `terms_of`, but a baseline goes by its name and its content, wherever it lies.
Json judging_terms(const CheckOptions& check);

/// What a record was judged by if it is older than these settings.
Json unrecorded_terms();

}  // namespace warpjudge
