#pragma once

#include "core/problem.hpp"

namespace vrank::cpu {

void run(Problem problem, const Cpu& device);

}  // namespace vrank::cpu
