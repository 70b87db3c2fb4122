#pragma once

// What `rejudge` scores of a trace set: each solution, on the definition that it names.

#include "sweep/rejudge_cases.hpp"

namespace warpjudge::sweep {

/// As `cases_of`. Empty unless the problems have definitions and the run has solutions.
std::vector<Case> solution_cases(const RejudgeOptions& options, const fs::path& run,
                                 std::vector<std::string>& notes);

}  // namespace warpjudge::sweep
