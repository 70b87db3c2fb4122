#pragma once

#include <functional>
#include <map>
#include <set>

#include "scores/summary.hpp"

namespace warpjudge {

/// Where a run's records are.
struct RunFiles {
    std::string name;  ///< the sweep's, or else the folder's
    fs::path folder;
    std::vector<fs::path> records;  ///< from `folder`, sorted
    std::set<fs::path> sweeps;      ///< the folders that hold one, from `folder`
    std::optional<size_t> planned;  ///< the sweep's count of items
    std::map<fs::path, std::map<std::string, Prices>> prices;  ///< by sweep and model
    std::vector<std::string> skipped;
};

/// `path` is any tree of folders, or one record. Hidden folders are left out.
RunFiles find_records(const fs::path& path);

struct Run {
    std::string name;
    std::optional<size_t> planned;
    std::vector<EpisodeSummary> episodes;  ///< by model, level, problem and sample
    std::vector<std::string> skipped;      ///< a sentence for each file that could not be read
    std::string against{best_opponent};
};

/// Sees each whole record, on several threads at once. If it throws std::system_error the reading
/// ends with that; for any other std::exception the record is skipped.
using RecordVisitor = std::function<void(const Record&, const EpisodeSummary&)>;

/// Holds one record a thread, and keeps only summaries. The run may still be going. Throws
/// Rejection if kernels were timed, and none against that opponent.
Run read_run(const RunFiles& files, std::string_view against = best_opponent,
             const RecordVisitor& visit = {});

inline Run read_run(const fs::path& path) {
    return read_run(find_records(path));
}

}  // namespace warpjudge
