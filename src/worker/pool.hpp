#pragma once

#include <optional>

#include "base/files.hpp"
#include "worker/worker.hpp"

namespace warpjudge {

/// Makes workers by forking a zygote: a Python process that has imported torch, which takes
/// seconds, and has not touched CUDA, which does not survive a fork.
class Pool {
  public:
    /// Starts the zygote without waiting for it.
    Pool();

    /// Waits for the zygote the first time.
    const Software& software();

    /// `visible_gpu` is the worker's CUDA_VISIBLE_DEVICES, so its GPU is always `cuda:0`; without
    /// one it sees none.
    Worker fork(Role role, const std::optional<std::string>& visible_gpu, Variables variables = {});

  private:
    Worker zygote_;
    std::optional<Software> software_;
};

}  // namespace warpjudge
