#pragma once

// Whose fault a failure is. A fault of the problem's or the judge's gives no score, so a candidate
// must not be able to cause one, and must never be blamed for one.

#include "build/build_service.hpp"
#include "problem/baseline.hpp"
#include "verdict/verdict.hpp"

namespace warpjudge {

/// Where a verdict stood when a worker failed.
struct Circumstances {
    Source problem;
    Source candidate;
    std::string stage;
    std::vector<std::string> missing_languages{};  ///< by their modules
    std::optional<std::string> why_no_gpu{};       ///< if the device was left to the machine
    const Baseline* baseline = nullptr;            ///< that stood in the reference's place
};

/// Once the candidate's code has started, whatever goes wrong in its process is its own fault. The
/// exceptions are a full disk, and a kernel language or a GPU that the machine was expected to
/// have.
Finding blame(const WorkerError& error, const Circumstances& at,
              const std::vector<BuildRecord>& builds);

/// The finding for a failure in the supervisor itself.
Finding blame_machine(const std::exception& error);

/// Set if the cache's disk is full, which can make any worker fail in any way.
std::optional<Finding> blame_full_disk();

/// Settles a verdict whose blame is unclear, given the `control`: the same request with the
/// reference in the candidate's place.
void blame_by_control(Verdict& verdict, const Verdict& control);

/// Candidates often assert that they are on a GPU, so that its absence is a plain exception.
bool seems_to_need_gpu(const Finding& finding);

/// The finding for a build that failed, with its errors at the lines of `author`.
Finding build_finding(const BuildRecord& build, const Source& author);

}  // namespace warpjudge
