#pragma once

#include <string>

#include "build/disassembly/disassembly.hpp"
#include "cli/terminal.hpp"

namespace warpjudge {

/// The indented rows on one kernel's instructions, without its name. Empty if nothing is known.
std::string kernel_code_rows(const KernelCode& kernel, const Terminal& terminal);

/// What is missing, with each fix. Empty if nothing is.
std::string missing_to_text(const std::vector<Missing>& missing, const Terminal& terminal);

/// Each kernel's name and rows, and what is missing; or a line that says there are no kernels.
std::string disassembly_summary(const Disassembly& disassembly, const Terminal& terminal);

/// Each kernel's SASS and PTX, where it has them.
std::string disassembly_listings(const Disassembly& disassembly, const Terminal& terminal);

}  // namespace warpjudge
