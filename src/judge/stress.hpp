#pragma once

#include <functional>

#include "problem/other_sizes.hpp"
#include "verdict/verdict.hpp"

namespace warpjudge {

using JudgeResized = std::function<Verdict(const Source& problem)>;

/// Goes through the tiers of `--stress` for as long as the candidate is accepted. A fault there is
/// the verdict's.
void judge_other_sizes(const std::vector<OtherSizes>& all, Verdict& verdict,
                       const JudgeResized& judge);

}  // namespace warpjudge
