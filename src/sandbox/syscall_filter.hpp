#pragma once

#include "sandbox/confinement.hpp"

namespace warpjudge {

/// Gives all threads a seccomp filter, which also stands in for those of `layers` that are missing.
/// A refused call fails with an error, and does not kill. Throws std::system_error.
void filter_system_calls(const Layers& layers);

}  // namespace warpjudge
