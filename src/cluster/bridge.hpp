#pragma once

// Ray is spoken to from Python, so a process stands between: python/warpjudge/_ray. It keeps an
// actor for each judge, and passes lines both ways without reading them. Each line starts with its
// judge's number and a space. The bridge's own first line has the number 0.

#include <future>
#include <thread>

#include "cluster/router.hpp"

namespace warpjudge::cluster {

struct ClusterOptions {
    std::string device = "auto";      ///< "cpu"; "cuda"; or "auto" for GPUs if the cluster has any
    std::optional<size_t> judges;     ///< by default as many as there is room for
    std::optional<size_t> jobs;       ///< verdicts at once in each judge
    std::vector<std::string> labels;  ///< "KEY=VALUE", which a judge's node must have
};

struct Joined {
    std::string device;   ///< "cpu" or "cuda"
    size_t judges = 0;    ///< that were asked for, or that the nodes could hold
    bool is_own = false;  ///< whether the cluster was started for this command
    std::optional<std::string> refusal;
};
WARPJUDGE_STORED(Joined, device, judges, is_own, refusal)

/// Runs that process, and starts it again if it ends, as it does when the cluster's head is lost.
/// Destroying it ends every judge, and a cluster that was started for this command.
class Bridge {
  public:
    /// Returns once it has joined the cluster. From then on `router`, which must outlive it, hears
    /// the reports. Throws Rejection.
    Joined start(ClusterOptions options, Router& router);

    /// Does nothing if that judge is gone.
    void send(int judge, const std::string& line);

  private:
    /// Returns why the process has ended.
    std::string run_once(ClusterOptions& options, Router& router);

    std::optional<std::promise<Joined>> joined_;  ///< until it is kept
    int last_judge_ = 0;                          ///< the highest number so far
    std::mutex mutex_;
    Fd channel_;
    std::jthread thread_;  ///< last, since it uses the rest
};

}  // namespace warpjudge::cluster
