#pragma once

// Everything that the model is told, but for the tools' results.

#include "agent/budgets.hpp"
#include "doctor/survey.hpp"
#include "language/language.hpp"

namespace warpjudge {

/// The machine, the file's form, and the rules that `check` will be judged by.
std::string system_prompt(const Language& language, const Survey& survey, const CheckOptions& check,
                          const ProblemRecord& problem = {});

/// The problem, without a word on budgets or tools.
std::string problem_prompt(const ProblemRecord& problem);

/// The task and the briefing in the first turn. Later, what was amiss in the last reply and how
/// much is left, if there is anything to say.
std::string next_prompt(const Episode& episode, const EpisodeBudgets& budgets,
                        const std::string& briefing = "");

/// With a fence that the source cannot close.
std::string fenced_python(const std::string& source);

}  // namespace warpjudge
