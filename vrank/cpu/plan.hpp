// Cuts a problem into tasks. The cut ignores the thread count, and so does the result.
#pragma once

#include "core/arithmetic.hpp"
#include "core/problem.hpp"

namespace vrank::cpu {

// The totals of one tile. They stay in L1 while the ranks stream past.
constexpr int64_t tile_bytes = 8 * kib;
// A gathered element may cost a cache line, which the next ranks are likely to need again.
constexpr int64_t gathered_tile_columns = 256;

enum class Route {
    rows,       // Columns are adjacent, and vectors run along them.
    bundled,    // Short adjacent rows: several ranks are read as one long row, and merged after.
    innermost,  // Ranks are adjacent, and vectors run along them.
    gathered,   // Neither: elements are copied into rows first.
};

// A task folds one chunk of the ranks for one tile, which is a piece of one row.
struct Plan {
    Route route = Route::rows;
    int64_t tile_columns = 1;
    int64_t tiles_per_row = 1;
    int64_t bundle_ranks = 1;  // A power of two; above 1 on the bundled route only.
    int64_t chunks = 1;
    int64_t chunk_ranks = 0;
    bool is_parallel = false;
};

// May move another axis to the front, if it makes better columns.
Plan make_plan(Problem& problem);

}  // namespace vrank::cpu
