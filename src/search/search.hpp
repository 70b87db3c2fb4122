#pragma once

#include "agent/episode_loop.hpp"
#include "search/rounds.hpp"

namespace warpjudge {

struct SearchOptions {
    /// The folder and the budgets are the whole search's, and the rest is each attempt's.
    EpisodeOptions episode;
    SearchShape shape = {};
    std::optional<std::string> start_path = std::nullopt;  ///< a kernel of the user's
};

/// Is told of a search's steps, on the thread that runs it. This base class ignores them.
class SearchListener : public Progress {
  public:
    virtual void warned(const Finding& /*about_start*/) {}
    /// It has been opened, or read back.
    virtual void began(const SearchRecord& /*record*/) {}
    virtual void round_began(const SearchRecord& /*record*/) {}
    virtual void attempt_ended(const SearchRecord& /*record*/, size_t /*attempt*/) {}
    /// The final verdict has rejected that attempt's kernel, so the next best takes its place.
    virtual void overturned(size_t /*attempt*/, const Verdict& /*verdict*/) {}
};

/// Runs the search in the folder from where its record stops, until it ends or pauses. One that has
/// spent its budgets goes on if they are now larger. Throws as `play_episode` does.
SearchRecord run_search(EpisodeServices& services, const SearchOptions& options,
                        SearchListener& listener);

}  // namespace warpjudge
