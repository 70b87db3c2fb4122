#pragma once

// Reading the run folders that KernelBench and PopcornBench leave.

#include <vector>

#include "base/files.hpp"
#include "base/json.hpp"

namespace warpjudge::sweep {

/// One attempt at one problem.
struct Attempt {      // NOLINT(bugprone-exception-escape)
    fs::path folder;  ///< that holds it
    int level = 0;
    int problem_id = 0;
    int sample = 0;
    /// Both are empty for a sample that was recorded as a failure without leaving a kernel.
    fs::path kernel_path;
    std::optional<std::string> kernel;
    /// Upstream's verdict, with its own keys, or null.
    OrderedJson recorded;
    // As far as the folder tells:
    std::optional<std::string> model;
    std::optional<std::string> variant;
    std::optional<std::string> precision;
    std::optional<std::string> problem_name;
};

/// All in the folder and below it, by folder, level, problem and sample. What cannot be read gets
/// a note. Throws Rejection if there are none.
std::vector<Attempt> read_upstream_run(const fs::path& folder, std::vector<std::string>& notes);

}  // namespace warpjudge::sweep
