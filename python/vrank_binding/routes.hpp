// Tells the benchmark which route the planners choose.
#pragma once

#include <cstdint>

namespace vrank::binding {

// For the mean over the first axis of a contiguous, aligned matrix. No multiprocessors means a CPU.
const char* matrix_route(int64_t ranks, int64_t columns, int element_bytes, int multiprocessors);

}  // namespace vrank::binding
