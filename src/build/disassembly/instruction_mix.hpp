#pragma once

#include <map>
#include <string>
#include <string_view>

namespace warpjudge {

/// How many instructions move each number of bytes for a thread.
using CountsByWidth = std::map<int, size_t>;

/// What stands in a kernel's machine code, which is not what runs: a loop's body counts once.
/// No map holds a zero.
struct InstructionMix {
    size_t instructions = 0;
    std::map<std::string, size_t> by_opcode;  ///< without modifiers: "LDG"
    std::map<std::string, size_t> by_class;   ///< docs/disassembly.md lists the classes
    CountsByWidth global_loads;               ///< with asynchronous copies to shared memory
    CountsByWidth global_stores;
    size_t local_loads = 0;  ///< of spilled registers, and of arrays that are indexed at run time
    size_t local_stores = 0;
};

/// `sass` is one kernel's listing.
InstructionMix count_instructions(std::string_view sass);

/// "4 of 16 B, 1 of 4 B".
std::string describe_widths(const CountsByWidth& counts);

}  // namespace warpjudge
