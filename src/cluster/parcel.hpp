#pragma once

// An entry of the build cache, on its way from the host that built it to the host that runs it.

#include "base/stored.hpp"
#include "build/cache.hpp"

namespace warpjudge::cluster {

struct Parcel {  // NOLINT(bugprone-exception-escape): Json's destructor allocates
    std::string recipe;
    std::map<std::string, std::string> files;  ///< by name, in base64
    /// The sizes of the headers and libraries that it was built from. Their times differ between
    /// hosts, and the recipe has the versions of PyTorch and the compilers.
    std::map<std::string, int64_t> dependencies;
    OrderedJson details;
};
WARPJUDGE_STORED(Parcel, recipe, files, dependencies, details)

/// Empty if the entry is gone, is too large, or was built from files of the user's.
std::optional<Parcel> pack_entry(const Cache& cache, const fs::path& entry_folder);

/// Says whether the cache has the entry now. It does not if this host has other dependencies.
bool unpack_entry(const Cache& cache, const Parcel& parcel);

}  // namespace warpjudge::cluster
