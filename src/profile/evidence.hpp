#pragma once

#include <string>

#include "judge/floor.hpp"
#include "profile/counters.hpp"

namespace warpjudge {

/// All that a diagnosis rests on.
struct Evidence {
    double time_us = 0;  ///< the candidate's, by the timer that gives the speedup
    bool on_gpu = false;
    Floor floor;
    Breakdown breakdown;
    bool gpu_waits_for_host = false;  ///< so that the host's time is part of `time_us`

    /// While a kernel, a copy or an operator runs.
    double busy_us() const;
    double idle_us() const { return time_us - busy_us(); }

    /// What is set beside the floor. It includes the gaps between queued launches.
    double judged_us() const { return gpu_waits_for_host ? busy_us() : time_us; }

    /// Of kernels, copies and memsets, or on the CPU of operators and native functions.
    double launches() const;

    /// Whether launching on the GPU costs more than what is launched.
    bool has_tiny_launches() const;

    /// Whether the CPU has so little to do that calling is the cost.
    bool is_tiny_cpu_call() const;

    /// Whether the work is so near the floor that no change to it could show.
    bool is_at_floor() const;
};

/// The part of the GPU that a launch keeps busiest.
struct Busiest {
    const char* unit = "";  ///< "DRAM", "the FMA pipe"
    bool is_memory = false;
    double share = 0;
    const char* advice = "";  ///< for when it is the limit
    bool is_limit = false;    ///< it is this unit, and not waiting, that sets the time
};

Busiest busiest_unit(const Counters& counters, const Floor& floor);

/// A kernel's name without its namespace, template arguments and parameters.
std::string short_name(const Work& work);

}  // namespace warpjudge
