#pragma once

#include "sandbox/confinement.hpp"

namespace warpjudge {

/// The kernel's version of Landlock, or 0.
int kernel_landlock_abi();

/// From now on no thread can read or write a file outside these paths, but for harmless devices,
/// the GPU and its own part of /proc. Folders can still be listed. Throws std::system_error.
void restrict_files(const Confinement& confinement, const std::vector<std::string>& readable);

}  // namespace warpjudge
