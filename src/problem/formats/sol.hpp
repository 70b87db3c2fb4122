#pragma once

// SOL-ExecBench's and FlashInfer-Bench's definitions and solutions.

#include "problem/bundle.hpp"

namespace warpjudge {

/// Empty if the folder or file is of another format. Throws Rejection if it is malformed.
std::optional<Bundle> read_sol_path(const fs::path& path);

/// The same for JSON that lies on no disk.
std::optional<Bundle> read_sol_text(const Source& source);

}  // namespace warpjudge
