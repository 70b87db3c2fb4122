#pragma once

// SOL-ExecBench's and FlashInfer-Bench's definitions and solutions. docs/formats.md describes them.

#include "problem/bundle.hpp"

namespace warpjudge {

inline constexpr std::string_view definition_format = "sol";
inline constexpr std::string_view solution_format = "sol_solution";

/// Empty if the folder or file is of another format. Throws Rejection if it is malformed.
std::optional<Bundle> read_sol_path(const fs::path& path);

/// The same for JSON that lies on no disk.
std::optional<Bundle> read_sol_text(const Source& source);

/// Empty if the source is something else.
std::optional<Bundle> definition_in(const Source& source);
std::optional<Bundle> solution_in(const Source& source);

/// Throws Rejection if the two cannot go together, and warns if they only differ in their names.
void check_same_definition(const Source& problem, const Source& kernel, Verdict& verdict);

/// The safetensors files that a definition's workloads read. Any other file is left out.
std::vector<fs::path> blobs_of(const Source& problem);

/// A definition without inputs, beside which any solution can be loaded.
Source empty_definition();

}  // namespace warpjudge
