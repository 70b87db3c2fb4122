#pragma once

#include "judge/admission.hpp"
#include "judge/fallbacks.hpp"
#include "judge/judgement.hpp"
#include "judge/progress.hpp"
#include "judge/request.hpp"
#include "judge/shared_outputs.hpp"
#include "pool/worker_pool.hpp"

namespace warpjudge {

struct AttemptResult : Judgement {  // NOLINT(bugprone-exception-escape)
    Outcome retry;                  ///< if set, the verdict is void
    /// It ended in a way that sharing the judge can cause: memory ran out, the zygote died, or a
    /// worker that had served before failed.
    bool may_be_from_sharing = false;
    /// Once the candidate had started, memory ran out or another process failed, so the fault may
    /// lie with either side.
    bool blame_is_unclear = false;
};

/// Takes every workload through the stages, with one set of workers. Every failure becomes a
/// finding; only Interrupted is thrown.
AttemptResult run_attempt(WorkerPool& pool, Admission::Ticket& ticket, SharedOutputs::Member& group,
                          const Request& request, const Fallbacks& fallbacks, Progress& progress);

}  // namespace warpjudge
