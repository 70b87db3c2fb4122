#pragma once

#include "verdict/verdict.hpp"

namespace warpjudge {

/// Is told of a verdict's stages as they pass. This one keeps quiet.
class Progress {
  public:
    virtual ~Progress() = default;

    /// Says what the stage is doing; may be called again within it.
    virtual void working(const std::string& /*stage*/, const std::string& /*activity*/) {}

    /// The stage is in a queue until `working` is called. `pid` is that of a process that is ahead
    /// of it, or 0 if that is this one or unknown.
    virtual void waiting(const std::string& stage, int pid) {
        working(stage, pid == 0 ? "waiting for its turn"
                                : "waiting for its turn behind process " + std::to_string(pid));
    }

    /// It has become one of the judge's jobs.
    virtual void admitted() {}

    /// The stage is the last of `verdict.stages`.
    virtual void finished(const Verdict& /*verdict*/) {}
};

}  // namespace warpjudge
