#pragma once

#include "scores/run.hpp"

namespace warpjudge {

/// Writes `index.html`, a page for each record, and the scores as CSV and JSON. A lone record's
/// page is the index. If every record was skipped it writes nothing, unless they are a sweep's.
/// Throws std::system_error if it cannot write, or a file that is not a report's is in the way.
Run write_report(const RunFiles& files, const fs::path& out,
                 std::string_view against = best_opponent);

}  // namespace warpjudge
