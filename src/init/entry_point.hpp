#pragma once

#include "init/reference.hpp"

namespace warpjudge {

/// How Python gets into an engineer's kernel file.
struct EntryPoint {
    std::string name;      ///< in the extension module
    std::string glue;      ///< C++ that follows the file; empty if it makes a module itself
    bool guessed = false;  ///< the glue makes a launch's arguments up
};

/// Prefers, in this order: the file's own module, a function on tensors, a function on pointers,
/// and a kernel. `wanted` picks one by name. Throws CannotInit.
EntryPoint find_entry_point(const std::string& source, const Reference& reference,
                            const std::optional<std::string>& wanted);

/// "torch::Tensor x, double scale".
std::string cxx_parameters(const Reference& reference);

/// Throws CannotInit if the function takes no tensor.
const Input& first_tensor(const Reference& reference);

}  // namespace warpjudge
