#pragma once

#include "sweep/ledger.hpp"

namespace warpjudge::sweep {

/// This process's part in a run.
struct Shift {
    size_t devices = 1;
    size_t most_at_once = 1;
    /// Whether it stays until the items that other processes hold are done too, to take them over
    /// if one dies. A cluster's task leaves instead, and so frees its GPU.
    bool stays = true;
    /// As Plan::play, on the device of that number. Each call has a thread of its own.
    std::function<Episode(size_t item, size_t device, EpisodeListener&)> play;
    /// For a cluster that grows: how many may go on now, if that is more than `most_at_once`.
    std::function<size_t()> most_now = [] { return 0; };
};

/// Plays the open items. Throws std::system_error if the folder takes no more, and Interrupted.
void dispatch(const Plan& plan, const Shift& shift, Ledger& ledger, Watcher& watcher);

}  // namespace warpjudge::sweep
