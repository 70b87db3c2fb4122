#pragma once

#include <map>
#include <optional>
#include <string>

#include "protocol/messages.hpp"
#include "verdict/codes.hpp"

namespace warpjudge {

struct SourceFile {
    Source source;       ///< with plain line ends, and no byte-order mark or Markdown
    std::string sha256;  ///< of the file's own bytes
};

/// Reads each file once, since a pipe can be read no more often and an editor may save in between.
class SourceFiles {
  public:
    /// Throws Rejection if the file cannot be read, is too large or is not UTF-8 text.
    const SourceFile& read(const std::string& path);

    /// Source that lies on no disk. `path` only names it in messages, and opens no folder to the
    /// sandbox.
    void give(const std::string& path, std::string bytes);
    bool is_given(const std::string& path) const { return given_.contains(path); }

  private:
    std::map<std::string, std::string> given_;
    std::map<std::string, SourceFile> files_;
};

/// Empty if there is no such line. A bundle's are counted through all its files.
std::optional<Location> locate(const Source& whole, int line);

}  // namespace warpjudge
