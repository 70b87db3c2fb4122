#pragma once

// Telling problems of other judges' formats by where they lie, without reading them.

#include "base/files.hpp"

namespace warpjudge {

/// Whether it has a `definition.json` or a `task.yml`, and so is one problem.
bool is_problem_folder(const fs::path& path);

/// Such folders and a trace set's definitions, at any depth. Hidden folders are left out.
std::vector<fs::path> bundled_problems_in(const fs::path& folder);

/// Tells a problem's Python file from the harness that lies beside those.
bool mentions_get_inputs(const fs::path& file);

/// A file's name without its extension, or a folder's name.
std::string problem_name(const fs::path& path);

}  // namespace warpjudge
