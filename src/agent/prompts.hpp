#pragma once

// Everything that the model is told, but for the tools' results.

#include <set>

#include "agent/budgets.hpp"
#include "judge/survey.hpp"

namespace warpjudge {

inline const std::set<std::string> backends{"cuda", "triton", "cpu"};

/// The machine, the file's form, and the rules that `check` will be judged by.
std::string system_prompt(const std::string& backend, const Survey& survey,
                          const CheckOptions& check);

/// The task in the first turn. Later, what was amiss in the last reply and how much is left, if
/// there is anything to say.
std::string next_prompt(const Episode& episode, const EpisodeBudgets& budgets);

}  // namespace warpjudge
