#pragma once

#include <functional>

#include "judge/court.hpp"
#include "judge/verdict.hpp"

namespace warpjudge {

/// The ceilings of the verdict's device. They are measured once for each start of the machine, in a
/// worker of their own, after `await_quiet` has returned. Adds a finding if they cannot be.
std::optional<Ceilings> find_ceilings(Court& court, Verdict& verdict,
                                      const std::function<void()>& await_quiet);

/// Fills in the timing's floor and speed of light, or adds a finding that says why not.
void find_speed_of_light(Contest& contest, Timing& timing, Verdict& verdict);

}  // namespace warpjudge
