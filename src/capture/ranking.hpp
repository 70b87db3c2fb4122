#pragma once

#include "base/stored.hpp"
#include "protocol/profile.hpp"

namespace warpjudge {

/// The calls of equal modules with equal arguments. Times are sums over one run of the model.
struct TimedWorkload {
    std::string shape;
    size_t calls = 0;
    double time_us = 0;
    double own_us = 0;              ///< without the modules that it calls
    std::optional<LeastWork> work;  ///< of one call
    std::optional<std::string> why_uncounted;
    std::optional<std::string> obstacle;  ///< why no problem can make this call
};
WARPJUDGE_JSON(TimedWorkload, shape, calls, time_us, own_us, work, why_uncounted, obstacle)
WARPJUDGE_STORED(TimedWorkload, shape, calls, time_us)

/// Equal modules.
struct TimedModule {
    std::string kind;  ///< their class
    std::string path;  ///< of the first within the model
    size_t instances = 0;
    bool is_offered = false;  ///< it does some work, and is not too deep to be a problem
    std::vector<TimedWorkload> workloads;
};
WARPJUDGE_JSON(TimedModule, kind, path, instances, is_offered, workloads)

struct RankedModule {
    std::string name;  ///< unique, and the same however the times fall
    std::string path;
    size_t instances = 0;
    size_t calls = 0;
    double time_us = 0;
    double own_us = 0;
    std::optional<double> floor_us;  ///< unset if some of its work could not be counted
    double saving_us = 0;            ///< with a perfect kernel; without a floor, at most
    std::vector<TimedWorkload> workloads;
    std::optional<std::string> problem;  ///< the file
    std::vector<std::string> notes;
    size_t place = 0;  ///< among the timed modules; not stored
};
WARPJUDGE_STORED(RankedModule, name, path, instances, calls, time_us, own_us, floor_us, saving_us,
                 workloads, problem, notes)

/// The time that the modules of one class spend outside every ranked module.
struct LeftTime {
    std::string name;
    double own_us = 0;
};
WARPJUDGE_STORED(LeftTime, name, own_us)

/// Those that are offered, by what a perfect kernel would save.
std::vector<RankedModule> rank_modules(const std::vector<TimedModule>& modules,
                                       const std::optional<Ceilings>& ceilings);

/// Of those that are not offered, the longest first.
std::vector<LeftTime> time_left_by(const std::vector<TimedModule>& modules);

/// The places of the workloads that its problem lists. Notes why others are left out.
std::vector<size_t> choose_problem_workloads(RankedModule& module);

}  // namespace warpjudge
