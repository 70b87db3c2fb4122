#pragma once

// How much of its speed a kernel gets credit for, in scores and wherever the best one is chosen.

#include <algorithm>

#include "verdict/codes.hpp"
#include "verdict/verdict.hpp"

namespace warpjudge {

inline bool speed_is_its_own(const Verdict& verdict) {
    // A kernel that will not take varied values may have been timed on answers that it kept.
    const bool may_keep_answers =
        verdict.has(codes::relies_on_input_structure) && verdict.has(codes::timed_inputs_repeat);
    return !may_keep_answers &&
           !(verdict.time_shares && verdict.time_shares->own < least_own_share);
}

/// The lower end of its speedup against the best opponent. The verdict must have a timing.
inline double credited_speedup(const Verdict& verdict) {
    const double least = verdict.timing.value().against_best().second.interval.low;
    return speed_is_its_own(verdict) ? least : std::min(least, 1.0);
}

}  // namespace warpjudge
