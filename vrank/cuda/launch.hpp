#pragma once

#include <cuda_runtime_api.h>

#include "cuda/plan.hpp"

namespace vrank::cuda {

// Queues the plan's kernels. `scratch` has room for its partials followed by its table.
[[nodiscard]] cudaError_t launch(const Problem& problem, const Plan& plan, std::byte* scratch,
                                 cudaStream_t stream);

}  // namespace vrank::cuda
