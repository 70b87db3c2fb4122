#pragma once

#include <cstdint>
#include <optional>

namespace warpjudge {

/// How one verdict uses a GPU's memory. By default each worker of a large problem frees what it
/// has before the next one runs.
struct MemoryPlan {
    double reserved_bytes = 0;
    bool keeps_while_timed = false;  ///< as getting it back would take longer than a block's calls
    bool keeps_always = false;       ///< as the driver is slow to give it back among many verdicts
};

/// `need_bytes` is what one call of the reference needs, once the audit has found that out.
MemoryPlan plan_memory(uint64_t gpu_bytes, std::optional<int64_t> need_bytes, bool is_among_others);

}  // namespace warpjudge
