#pragma once

// A problem may build its inputs to have a property: rows that sum to 1, a matrix that is positive
// definite, scales that are positive. A kernel may rely on that, and varied values break it.

#include "judge/session.hpp"

namespace warpjudge {

/// If such inputs may be why the current case has failed, asks for an attempt that leaves them
/// alone.
Outcome retry_with_structure_kept(const Session& session);

/// Says which inputs were left alone, if any.
void report_kept_structure(const Session& session, Verdict& verdict);

}  // namespace warpjudge
