#pragma once

#include <string>

#include "build/disassembly/disassembly.hpp"
#include "display/terminal.hpp"

namespace warpjudge {

/// Each kernel's name and rows, and what is missing; or a line that says there are no kernels.
std::string disassembly_summary(const Disassembly& disassembly, const Terminal& terminal);

/// Each kernel's SASS and PTX, where it has them.
std::string disassembly_listings(const Disassembly& disassembly, const Terminal& terminal);

}  // namespace warpjudge
