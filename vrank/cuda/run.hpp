#pragma once

#include "core/problem.hpp"

namespace vrank::cuda {

void run(const Problem& problem, const Cuda& device);

}  // namespace vrank::cuda
