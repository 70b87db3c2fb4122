#pragma once

// GPU MODE's tasks.

#include "problem/bundle.hpp"

namespace warpjudge {

/// Empty if the folder or file is of another format. Throws Rejection if it is malformed.
std::optional<Bundle> read_gpu_mode_path(const fs::path& path);

}  // namespace warpjudge
