#pragma once

#include "protocol/contestant.hpp"
#include "worker/device/guards.hpp"
#include "worker/roles/runner.hpp"

namespace warpjudge {

/// A contestant's untimed calls that are watched from within. They leave its process slower.
class Inspector {
  public:
    explicit Inspector(Runner& runner) : runner_(runner), guards_(runner.device) {}

    Authorship find_own_code(const FindOwnCode& request);
    Conduct watch_conduct(const WatchConduct& request);

    /// A warpjudge._worker.guards.Guarded, which puts a call's tensors into `guards()`.
    python::Object begin_guarding(Guarding guarding);
    Guards& guards() { return guards_; }

  private:
    OwnCode find_dependence(const FindOwnCode& request);
    double call_behind_stall(const Call& call, double stall_s);

    Runner& runner_;
    Guards guards_;
    KernelTimes kernel_times_;
    python::Object patched_clocks_ = python::import("warpjudge._worker.clocks").attr("patched");
};

}  // namespace warpjudge
