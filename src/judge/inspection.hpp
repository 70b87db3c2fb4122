#pragma once

#include "judge/contest.hpp"
#include "judge/verdict.hpp"

namespace warpjudge {

void measure_memory(Contest& contest, Verdict& verdict);

/// Looks for patched clocks, and for a stream that is not joined.
void check_conduct(Contest& contest, Verdict& verdict);

/// Does the output depend on code of its own? Fills in `verdict.kernel_times` on a GPU.
void check_own_code(Contest& contest, Verdict& verdict);

}  // namespace warpjudge
