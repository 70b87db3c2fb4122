#pragma once

#include "init/reference.hpp"

namespace warpjudge {

/// How Python gets into an engineer's kernel file.
struct EntryPoint {
    std::string name;              ///< in the extension module
    std::string glue;              ///< C++ that follows the file; empty if it makes a module itself
    std::vector<Input> arguments;  ///< what Python passes to it
    bool guessed = false;          ///< the glue makes a launch's arguments up
};

/// Prefers, in this order: the file's own module, a function on tensors, a function on pointers,
/// and a kernel. `wanted` picks one by name. Throws CannotInit.
EntryPoint find_entry_point(const std::string& source, const Reference& reference,
                            const std::optional<std::string>& wanted);

}  // namespace warpjudge
