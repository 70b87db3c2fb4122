#pragma once

// Built files, shared by every warpjudge process that has the same cache folder. An entry is a
// folder under `builds`, named by the hash of its recipe, that holds the files and entry.json:
//
//     {"format": 3, "recipe": "...", "files": {name: fingerprint},
//      "dependencies": {path: stamp}, "users_files": {path: fingerprint}, "details": ...}
//
// It appears and goes by one rename, so it is whole or absent. A damaged entry, one of another
// format, or one whose dependencies have changed is a miss. Past the size limit, the entries that
// were used longest ago are removed.

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/turn.hpp"

namespace warpjudge {

struct Cache {
    /// Where the user's variables say. Throws if $WARPJUDGE_CACHE_GB is not a size.
    static Cache of_user();

    fs::path folder;
    uintmax_t limit_bytes = 0;
};

/// An entry that is not removed to make room while a copy of this lives.
struct Stored {  // NOLINT(bugprone-exception-escape): Json's destructor allocates
    /// Makes it a miss from now on.
    void discard() const;

    fs::path folder;
    Json details;
    std::shared_ptr<const Fd> lease;
};

/// What a build has made.
struct Products {                        // NOLINT(bugprone-exception-escape)
    std::vector<fs::path> files;         ///< on the cache's file system; they are moved
    std::set<std::string> dependencies;  ///< the files that were read, or sought in vain
    Json details;
    std::vector<std::string> users_files{};  ///< among those; their contents are compared too
};

/// One recipe's place in the cache, locked while this lives, so that whoever else wants the same
/// thing waits for it instead of building it too.
class CacheEntry {
  public:
    /// `recipe` spells out everything that decides the products, but the files that are read.
    CacheEntry(Cache cache, std::string recipe);
    CacheEntry(const CacheEntry&) = delete;
    ~CacheEntry();

    std::optional<Stored> find() const;
    Stored publish(const Products& products) const;

  private:
    Json manifest_for(const Products& products, const fs::path& draft) const;

    Cache cache_;
    std::string recipe_;
    fs::path folder_;
    Turn lock_;
    fs::file_time_type locked_at_ = fs::file_time_type::clock::now();
};

}  // namespace warpjudge
