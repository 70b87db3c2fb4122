#pragma once

#include "display/terminal.hpp"
#include "tune/tune.hpp"

namespace warpjudge {

/// The best configurations, the dropped ones by their cause, and the winner. Without its verdict.
std::string to_text(const Tuning& tuning, const Terminal& terminal);

/// What `tune --json` prints; docs/tune.md describes it.
OrderedJson to_stored(const Tuning& tuning);

}  // namespace warpjudge
