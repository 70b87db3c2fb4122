#pragma once

#include <algorithm>
#include <optional>

#include "worker/profile_protocol.hpp"

namespace warpjudge {

enum class Limit : uint8_t { launch, memory, compute };

/// The least time that a problem's work can take on a device.
struct Floor {
    Floor(Ceilings ceilings, LeastWork work);

    double time_us() const { return std::max({launch_us, memory_us, compute_us}); }
    Limit limit() const;

    /// The floor over the candidate's time, and at most 1. Empty if either side is well below the
    /// floor, which shows that the problem can be done with less than its LeastWork.
    std::optional<double> speed_of_light(double candidate_us, double reference_us) const;

    Ceilings ceilings;
    LeastWork work;
    double bytes_per_s = 0;  ///< for a working set of this size
    double launch_us = 0;    ///< on the CPU, of the least call
    double memory_us = 0;
    double compute_us = 0;
};

}  // namespace warpjudge
