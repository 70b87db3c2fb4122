#pragma once

#include "profile/evidence.hpp"

namespace warpjudge {

struct Hint {
    std::string code;  ///< stable; docs/profile.md lists them all
    std::string evidence;
    std::string advice;
    double most_gain_us = 0;  ///< in a call, were this cause gone entirely
    std::optional<std::string> kernel = std::nullopt;
};
WARPJUDGE_JSON(Hint, code, evidence, advice, most_gain_us, kernel)

/// For work whose code the candidate cannot change.
const char* advice_on_library(Author author);

/// Those of one kernel that was counted, before they are held to the floor.
std::vector<Hint> hints_for_kernel(const Work& kernel, const Counters& counters,
                                   const Evidence& evidence);

/// At most three, by what they could gain. None promises a time below the floor, or a gain that
/// timing could not detect. At the floor, the last one says so.
std::vector<Hint> find_hints(const Evidence& evidence);

}  // namespace warpjudge
