#pragma once

#include "base/shared_library.hpp"
#include "worker/core/device.hpp"

namespace warpjudge {

/// Collects the GPU's own timestamps of kernels, copies and memsets, through CUPTI. At most one
/// exists in a process.
class Tracer {
  public:
    /// Throws std::runtime_error, with the reason, if CUPTI is missing or refuses.
    Tracer();

    /// What has finished since the last call.
    Activity take();

  private:
    SharedLibrary cupti_;
};

}  // namespace warpjudge
