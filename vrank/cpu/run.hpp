#pragma once

#include "core/problem.hpp"

namespace vrank::cpu {

void run(const Problem& problem, const Cpu& device);

}  // namespace vrank::cpu
