#pragma once

// Reading a folder of FlashInfer-Bench's or SOL-ExecBench's solutions, with their traces.

#include <vector>

#include "base/files.hpp"
#include "base/json.hpp"

namespace warpjudge {

struct ListedSolution {  // NOLINT(bugprone-exception-escape): Json's destructor allocates
    fs::path path;
    std::string definition;
    std::string author;
    /// What its traces say, as `recorded_verdict` gives it, or null.
    OrderedJson recorded;
};

/// All in the folder and below it, by path. A file that cannot be read gets a note.
std::vector<ListedSolution> read_trace_set(const fs::path& folder, std::vector<std::string>& notes);

}  // namespace warpjudge
