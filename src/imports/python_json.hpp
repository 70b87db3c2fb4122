#pragma once

#include "base/files.hpp"
#include "base/json.hpp"

namespace warpjudge {

/// Text from Python's `json.dump`, with null for its NaN and Infinity. Throws std::runtime_error
/// with only the cause.
OrderedJson parse_python_json(std::string_view text);
OrderedJson read_python_json(const fs::path& file);

}  // namespace warpjudge
