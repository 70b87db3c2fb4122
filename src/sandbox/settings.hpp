#pragma once

// What the user's WARPJUDGE_SANDBOX* variables ask for. docs/sandbox.md lists them.

#include <map>
#include <set>

#include "sandbox/confinement.hpp"

namespace warpjudge {

using Variables = std::map<std::string, std::string>;

struct SandboxSettings {
    bool enabled = true;
    std::set<std::string> without;  ///< layers to leave out
    std::vector<std::string> readable;
    std::vector<std::string> writable;
    std::set<std::string> passed_variables;
    Caps caps;
};

/// Read once. Throws std::runtime_error, naming the variable, if one makes no sense.
const SandboxSettings& sandbox_settings();

/// All of this process's environment.
Variables own_variables();

/// From now on it is not among the harmless ones, even with the sandbox off.
void withhold_variable(const std::string& name);

/// The part of it that a confined process may see: what Python, CUDA and compilers read.
Variables harmless_variables();

/// Those that keep a process's temporary files and caches in its scratch folder, so that it can
/// write them, and so that what one candidate compiles by itself does not reach a later one.
Variables scratch_variables(const std::string& scratch);

}  // namespace warpjudge
