#pragma once

#include "judge/stages/stages.hpp"

namespace warpjudge {

/// Times both sides on the last trial's inputs, in alternating blocks: first call time, then on a
/// GPU host time and device time. Throws Rejection if a timed call of a candidate that has been
/// right so far is wrong, and adds a finding for whatever it could not measure or verify.
Timing time_both_sides(Session& session, Verdict& verdict);

/// Fills in the timing's floor and speed of light, or adds a finding that says why not.
void find_speed_of_light(Session& session, Timing& timing, Verdict& verdict);

}  // namespace warpjudge
