#pragma once

#include "judge/check.hpp"

namespace warpjudge {

struct CompileOptions {
    std::string candidate_path;
    /// Gives `ModelNew` its arguments, for a candidate that builds in its constructor.
    std::optional<std::string> problem_path;
    /// As in "sm_90". By default that of this machine's first GPU, and without one sm_90.
    std::optional<std::string> architecture;
    double timeout_s = CheckOptions().timeout_s;
    double build_timeout_s = CheckOptions().build_timeout_s;
    bool stock_build = false;
    bool disassemble = false;
    SourceFiles files = {};  ///< as in CheckOptions
};

/// Runs the candidate file on the CPU and constructs its model, for the builds that this starts.
/// `accepted` means that they all built and loaded. Only Interrupted is thrown.
Verdict compile(const CompileOptions& options, Pool& pool, Progress& progress);

}  // namespace warpjudge
