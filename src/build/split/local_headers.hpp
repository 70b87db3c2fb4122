#pragma once

#include <functional>
#include <set>
#include <vector>

#include "base/files.hpp"

namespace warpjudge {

struct Flattened {
    std::string text;
    std::set<std::string> files;  ///< that went into it
};

/// The start of a regular file, if the author may read it.
using HeaderReader = std::function<std::optional<std::string>(const fs::path&, size_t limit_bytes)>;

/// The line after which a compiler takes itself to be at the start of that file.
std::string line_directive(const fs::path& path);

/// Puts the text of the author's own headers in place of each `#include` that names one, so
/// that their kernels are split with the rest. `#line` keeps every line's origin. Throws
/// NeedsStockBuild for a whole library's worth.
Flattened flatten_local_headers(const std::string& source, const std::string& name,
                                const std::vector<fs::path>& include_folders,
                                const HeaderReader& read);

/// Where a compiler may have looked in vain for a header that the source includes. A new file in
/// one of these places could be taken instead of the one that it found.
std::set<std::string> places_without_header(std::string_view source, const fs::path& path,
                                            const std::vector<fs::path>& include_folders);

}  // namespace warpjudge
