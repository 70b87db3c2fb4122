#pragma once

#include <optional>
#include <string>

#include "judge/findings.hpp"
#include "worker/protocol.hpp"

namespace warpjudge {

struct SourceFile {
    Source source;       ///< with plain line ends, and no byte-order mark or Markdown
    std::string sha256;  ///< of the file's own bytes
};

/// Throws Rejection if the file cannot be read, is too large or is not UTF-8 text.
SourceFile read_source(const std::string& path);

/// Empty if the source has no such line.
std::optional<Location> locate(const Source& source, int line);

}  // namespace warpjudge
