#pragma once

#include "judge/check.hpp"
#include "judge/court.hpp"

namespace warpjudge {

struct Survey {
    Verdict verdict;  ///< has the hardware and the software, or a finding that says why not
    std::optional<GpuResources> gpu_resources;
    std::optional<Ceilings> ceilings;
};

/// Runs no user's code. Every failure becomes a finding; only Interrupted is thrown.
Survey survey_device(Court& court, const std::string& device, bool with_ceilings,
                     Progress& progress);

}  // namespace warpjudge
