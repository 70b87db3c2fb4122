#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"

namespace warpjudge {

/// One build's place in the cache, locked while this object lives, so that two processes never
/// build the same thing at once. An entry is a folder named by the hash of its recipe:
///
///     library.so
///     entry.json    {"format": 1, "recipe": ..., "library_sha256": ..., "dependencies": {path:
///     stamp}}
///
/// It appears by one rename, so it is whole or absent. A damaged entry, one of another format, or
/// one whose dependencies have changed is a miss.
class CacheEntry {
  public:
    /// `recipe` is text that spells out everything that decides the library but the files that the
    /// build reads.
    CacheEntry(const fs::path& cache, std::string recipe);

    std::optional<fs::path> find() const;

    /// Stores a copy of the library, and returns the copy's path.
    fs::path publish(const fs::path& library, const std::vector<std::string>& dependencies) const;

  private:
    std::string recipe_;
    fs::path folder_;
    FileLock lock_;
    fs::file_time_type locked_at_ = fs::file_time_type::clock::now();
};

}  // namespace warpjudge
