#pragma once

#include "problem/bundle.hpp"
#include "problem/formats/sol_entry.hpp"

namespace warpjudge {

/// A source without `content` is read from beside its `file`. Throws std::runtime_error.
Bundle read_solution(const Entry& solution, const std::optional<fs::path>& file);

/// Whether it names a file within a folder, by no detour.
bool is_inner_path(const std::string& path);

}  // namespace warpjudge
