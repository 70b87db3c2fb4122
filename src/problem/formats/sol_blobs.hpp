#pragma once

// Inputs that a workload keeps in safetensors files.

#include "problem/formats/sol_entry.hpp"

namespace warpjudge {

bool is_safetensors(const fs::path& file);

/// Where the tensor's bytes are: {"path", "start", "bytes"}. `input` is the workload's entry, whose
/// path is looked for under `roots`. Throws std::runtime_error if no such tensor is there.
OrderedJson find_blob(const Entry& input, const std::vector<fs::path>& roots,
                      const std::string& dtype, const std::vector<int64_t>& shape);

}  // namespace warpjudge
