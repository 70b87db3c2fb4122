#pragma once

#include "judge/verdict.hpp"

namespace warpjudge {

/// Decides whose fault a contested verdict is (see Ruling), given the `control`: the same hearing
/// with the reference in the candidate's place. Training masks the judge's and the problem's
/// faults, so a candidate must not be able to cause one, nor be blamed for one.
Verdict decide_appeal(Verdict contested, const Verdict& control);

}  // namespace warpjudge
