#pragma once

#include "init/entry_point.hpp"

namespace warpjudge {

/// `sizes` are the lines that `name_sizes` gave. The file is to lie in `folder`.
std::string problem_text(const Reference& reference, const std::string& sizes,
                         const fs::path& folder);

std::string candidate_text(const Reference& reference, const EntryPoint& entry,
                           const fs::path& kernel, const fs::path& folder);

}  // namespace warpjudge
