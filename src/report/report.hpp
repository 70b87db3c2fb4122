#pragma once

#include "scores/comparison.hpp"
#include "scores/run.hpp"

namespace warpjudge {

struct ReportOptions {
    std::string against{best_opponent};
    std::string versus;  ///< as for `compare_models`
};

/// A run and its scores. It cannot be copied, since the comparisons point into the scores.
struct ScoredRun {
    /// Throws Rejection if no model is `versus`.
    ScoredRun(Run records, std::string_view versus);
    ScoredRun(const ScoredRun&) = delete;
    ScoredRun& operator=(const ScoredRun&) = delete;
    ScoredRun(ScoredRun&&) = default;
    ScoredRun& operator=(ScoredRun&&) = default;
    ~ScoredRun() = default;

    Run run;
    Scores scores;
    std::vector<HeadToHead> comparisons;
};

/// Writes `index.html`, a page for each record, the table of problems, the figures, and the scores
/// as CSV and JSON. A lone record's page is the index. If every record was skipped it writes
/// nothing, unless they are a sweep's. Throws std::system_error if it cannot write, or a file that
/// is not a report's is in the way.
ScoredRun write_report(const RunFiles& files, const fs::path& out, const ReportOptions& options);

}  // namespace warpjudge
