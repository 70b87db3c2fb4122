#pragma once

#include "judge/judge.hpp"
#include "tune/space.hpp"

namespace warpjudge {

struct TuneOptions {
    CheckOptions check;
    size_t most_configurations = 256;
    bool per_workload = false;
};

struct TriedConfiguration {
    Configuration values;
    std::string description;           ///< "BLOCK=64 WARPS=4"
    size_t rounds = 0;                 ///< that it took part in, each with a longer timing
    std::optional<Speedup> speedup{};  ///< in the last of them
    std::optional<Finding> error{};    ///< why it was dropped
};

struct Tuning {  // NOLINT(bugprone-exception-escape): Json's destructor allocates
    std::vector<std::string> names;
    double grid_size = 0;
    /// The best first, and the dropped ones last.
    std::vector<TriedConfiguration> tried;
    Configuration as_written;
    /// The configuration for each workload on which another than the first is used, by its id.
    std::map<std::string, std::string> exceptions;
    std::optional<std::string> source;  ///< of the winner, unless none is accepted
    /// The whole one on that source. Otherwise it says why there is none.
    Verdict verdict;
    double elapsed_s = 0;
};

/// Times every configuration briefly, and the best again for longer. The winner needs a whole
/// verdict on fresh inputs, or gives way to the next. Only Interrupted is thrown.
Tuning tune(Judge& judge, TuneOptions options, Progress& progress);

/// The same with any way to get a verdict, which is called from `threads` threads at once.
using JudgeRequest = std::function<Verdict(const Request&)>;
Tuning search(const SearchSpace& space, const Request& request, const TuneOptions& options,
              const JudgeRequest& judge, size_t threads, Progress& progress);

}  // namespace warpjudge
