#pragma once

#include <optional>

#include "sandbox/confinement.hpp"

namespace warpjudge {

/// What every confined process of this supervisor gets.
struct SandboxReport {
    bool enabled = false;
    Layers layers;
    Caps caps;

    /// The layers that are absent or too old, in words.
    std::vector<std::string> missing() const;

    /// What a candidate can do for lack of them, each completing "a candidate can ...".
    std::vector<std::string> gaps() const;

    /// Both as a sentence or two, or nothing if all layers hold.
    std::optional<std::string> shortfall() const;
};

/// Tries each layer, the first time, in a process that is thrown away.
const SandboxReport& sandbox_report();

/// For a process that writes to `scratch`. Empty if the sandbox is off.
std::optional<Confinement> confinement_in(const std::string& scratch);

}  // namespace warpjudge
