#pragma once

// A solution's files are written into the cache, where workers and compilers may only read them.
// The folder is named after their contents, so a build of them is found again by the next verdict.

#include "problem/bundle.hpp"
#include "verdict/finding.hpp"

namespace warpjudge {

/// Empty unless the source is a solution.
std::optional<fs::path> solution_folder_of(const Source& kernel);

/// Writes a solution's files, and notes their folder in it. Any other source stays as it is.
/// Throws Rejection.
Source unpacked(Source kernel);

/// The finding with a solution's own names for its files.
Finding without_solution_folder(Finding finding, const Source& kernel);

}  // namespace warpjudge
