#pragma once

#include <string>
#include <vector>

#include "build/build_service.hpp"
#include "judge/findings.hpp"
#include "worker/worker.hpp"

namespace warpjudge {

struct Circumstances {
    Source problem;
    Source candidate;
    std::string stage;
    bool user_code_started = false;
};

/// Whose fault a worker's failure is. Once the candidate's code has started, whatever goes wrong
/// in its process is its own fault: it must not be able to earn a status that training masks.
Finding blame(const WorkerError& error, const Circumstances& circumstances,
              const std::vector<BuildRecord>& builds);

/// The finding for a failure in the supervisor itself.
Finding blame_machine(const std::exception& error);

/// The finding for a build that failed, with its errors at the lines of `author`.
Finding build_finding(const BuildRecord& build, const Source& author);

}  // namespace warpjudge
