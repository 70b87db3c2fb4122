#pragma once

#include "sweep/sweep_file.hpp"

namespace warpjudge::sweep {

/// Problems x models x samples. Reads the problems, and takes the keys from the environment.
/// Throws Rejection.
Plan plan_sweep(SweepSettings settings);

/// The device that the backend calls for, where `device` leaves the choice. The CPU has only its
/// own backend, so asking for it sets that.
std::string settle_device(const std::string& device, SweepSettings& settings);

}  // namespace warpjudge::sweep
