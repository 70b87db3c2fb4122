#pragma once

#include <map>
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

/// Reads each file once, since a pipe can be read no more often and an editor may save in between.
class SourceFiles {
  public:
    const SourceFile& read(const std::string& path);

  private:
    std::map<std::string, SourceFile> files_;
};

/// Empty if the source has no such line.
std::optional<Location> locate(const Source& source, int line);

}  // namespace warpjudge
