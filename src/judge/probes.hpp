#pragma once

#include "judge/contest.hpp"
#include "judge/verdict.hpp"

namespace warpjudge {

/// Trials that each look for one kind of fault which the problem's own inputs let through. They
/// end at the first error. `needs_float32` asks for the low-bit probe.
void run_probes(Contest& contest, Verdict& verdict, bool needs_float32);

/// Only warns, even of a crash, so nothing may need the candidate's process afterwards.
void try_extreme_values(Contest& contest, Verdict& verdict);

}  // namespace warpjudge
