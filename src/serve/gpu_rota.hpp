#pragma once

#include <map>
#include <mutex>

#include "serve/task.hpp"

namespace warpjudge {

/// The indices of the GPUs that share the work: those of the first one's model, since a reward must
/// not depend on where its verdict happened to run.
std::vector<int> gpus_like_the_first(const std::vector<Gpu>& gpus);

/// Sends each task that leaves the choice open to the GPU with the fewest tasks. With fewer than
/// two GPUs it changes nothing. Any thread may use it.
class GpuRota {
  public:
    GpuRota(const std::vector<int>& gpu_indices, Performer perform);

    ToolResult perform(Task task, Progress& progress);

  private:
    class Shift;

    Performer perform_;
    std::mutex mutex_;
    std::map<int, size_t> tasks_by_gpu_;
};

}  // namespace warpjudge
