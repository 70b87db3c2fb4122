#pragma once

#include "judge/check.hpp"
#include "judge/court.hpp"

namespace warpjudge {

struct Ruling {
    Verdict verdict;
    /// It ended in a way that sharing the judge can cause: memory ran out, the zygote died, or an
    /// oracle that had been used before failed.
    bool doubtful = false;
    /// Once the candidate had started, memory ran out or another process failed, so the fault may
    /// lie with either side.
    bool contested = false;
};

/// One verdict, from the two paths to the last measurement. `options.seed` must be set.
Ruling hold_hearing(Court& court, const CheckOptions& options, Docket docket, Progress& progress);

}  // namespace warpjudge
