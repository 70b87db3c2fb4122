#pragma once

#include <string>

#include "cli/terminal.hpp"
#include "judge/verdict.hpp"

namespace warpjudge {

/// The verdict for a person: the status, the figures, and each finding with what to do about it.
std::string to_text(const Verdict& verdict, const Terminal& terminal);

}  // namespace warpjudge
