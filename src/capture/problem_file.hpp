#pragma once

// A captured problem ends with the checksum of its text, which shows whether it has been edited.

#include "base/files.hpp"

namespace warpjudge {

std::string with_checksum(const std::string& text);

/// Whether the path is free, or holds just what a capture wrote there.
bool may_be_replaced(const fs::path& path);

}  // namespace warpjudge
