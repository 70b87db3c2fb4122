#pragma once

#include "display/terminal.hpp"
#include "verdict/verdict.hpp"

namespace warpjudge {

/// "1.43x (1.39 to 1.48)".
std::string format_speedup(const Speedup& speedup, bool with_interval = true);

/// Its axes, since some formats' ids are UUIDs: "rows=4 cols=7".
std::string label_of(const WorkloadResult& workload);

/// A line for each, with its status or its times. Empty if none has been decided.
std::string workload_table(const std::vector<WorkloadResult>& workloads, const Terminal& terminal);

}  // namespace warpjudge
