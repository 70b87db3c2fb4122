#pragma once

#include "judge/admission.hpp"
#include "judge/file_access.hpp"
#include "judge/progress.hpp"
#include "judge/request.hpp"

namespace warpjudge {

struct EarlyBuild {
    std::vector<BuildRecord> builds;
    std::optional<WorkerError> failure;  ///< set if the candidate is certain not to compile
    double elapsed_s = 0;

    /// Those of a later load, as they would have been had this not filled the cache.
    std::vector<BuildSummary> summaries_with(const std::vector<BuildRecord>& later) const;
};

/// Fills the cache with the candidate's extensions, in a worker without a GPU and before the audit.
/// Any other failure is left for the real load to meet, since it may come of the missing GPU.
EarlyBuild build_early(Zygote& zygote, Admission& admission, const Request& request,
                       const std::optional<Gpu>& gpu, Progress& progress);

}  // namespace warpjudge
