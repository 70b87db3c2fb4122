#pragma once

#include <functional>

#include "judge/verdict.hpp"

namespace warpjudge {

/// Gives the verdict on the same candidate for a problem with this text.
using HearResized = std::function<Verdict(const std::string& problem_text)>;

/// Judges an accepted candidate at awkward sizes and at larger ones. A fault there is the
/// verdict's.
void judge_at_other_sizes(Verdict& verdict, const Source& problem, const HearResized& hear);

}  // namespace warpjudge
