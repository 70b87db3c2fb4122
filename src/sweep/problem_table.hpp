#pragma once

// Problems that are the rows of a Parquet or JSON-lines file, as KernelBench publishes them.

#include "base/files.hpp"

namespace warpjudge::sweep {

/// For such a file, or a folder of KernelBench's `level_<N>*` files: a folder in the cache that has
/// each row as `level<N>/<id>_<name>.py`. Any other path comes back as it is. Throws Rejection.
fs::path with_tables_unpacked(const fs::path& path);

}  // namespace warpjudge::sweep
