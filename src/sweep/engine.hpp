#pragma once

// Carries a plan out, here or on a cluster, and tells the user how it goes.

#include "cluster/bridge.hpp"
#include "sweep/slurm.hpp"

namespace warpjudge::sweep {

struct EngineOptions {
    /// "cpu"; "cuda" for all GPUs; "cuda:0,cuda:2"; or "auto" for all GPUs, or else the CPU.
    std::string device = "auto";
    std::string engine = "local";  ///< or "slurm", or "ray"
    std::optional<size_t> jobs;    ///< verdicts at once on each device
    SlurmSettings slurm;
    cluster::ClusterOptions ray;  ///< whose device and jobs are those above
    bool detach = false;
    std::optional<size_t> one_of_tasks;  ///< set in a task of Slurm's
    bool dry_run = false;
    bool json = false;
};

/// What a command adds to the end of a run.
struct Addendum {
    std::string text;
    OrderedJson json = OrderedJson::object();
};

/// Returns the exit code: 0 once every item has ended, whatever the verdicts. `conclude` is called
/// when the work is over, but not in a dry run, a task, or a command that does not wait.
int carry_out(Plan plan, const EngineOptions& options,
              const std::function<Addendum()>& conclude = nullptr);

}  // namespace warpjudge::sweep
