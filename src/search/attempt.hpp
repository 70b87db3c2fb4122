#pragma once

// One attempt of a search: a short episode, and then a profile of its best kernel.

#include "agent/episode_loop.hpp"
#include "store/search_record.hpp"

namespace warpjudge {

struct AttemptOutcome {  // NOLINT(bugprone-exception-escape): Json's destructor allocates
    SearchNode node;     ///< not done if it paused, or the problem is unfit
    std::vector<std::string> rejected{};  ///< the kernels that a verdict rejected
    std::optional<Pause> pause{};
    std::optional<Verdict> unfit_problem{};
};

/// Runs the tool on inputs that nothing else has seen. `purpose` keeps them apart under `--seed`.
ToolResult run_on_fresh_inputs(EpisodeServices& services, std::string_view tool,
                               const CheckOptions& check, const std::string& code,
                               const std::string& purpose, Progress& progress);

/// Gives the node that kernel. The model chose it for its timing, so it is timed anew.
AttemptOutcome measure_kernel(EpisodeServices& services, const CheckOptions& check, SearchNode node,
                              const std::string& code, Progress& progress);

/// Plays an attempt from where its episode's record stops. `options` are the search's. Throws as
/// `play_episode` does.
AttemptOutcome play_attempt(EpisodeServices& services, EpisodeOptions options,
                            const SearchRecord& record, size_t attempt, EpisodeListener& listener);

}  // namespace warpjudge
