// Cuts a problem into tasks. Only the cut of the columns follows the thread count. That of the
// ranks, which sets the order of additions, ignores it, and so does the result.
#pragma once

#include "core/arithmetic.hpp"
#include "core/problem.hpp"

namespace vrank::cpu {

// The totals of one tile. Longer tiles make longer streams of each rank, but must stay in cache.
constexpr int64_t tile_bytes = 16 * kib;
// A gathered element may cost a cache line, which the next ranks are likely to need again.
constexpr int64_t gathered_tile_elements = 256;

enum class Route {
    rows,       // Columns are adjacent, and vectors run along them.
    bundled,    // Short adjacent rows: several ranks are read as one long row, and merged after.
    innermost,  // Ranks are adjacent, and vectors run along them.
    gathered,   // Neither: elements are copied into rows first.
};

// A task folds one chunk of the ranks for one tile: a piece of a long row, or several short rows.
struct Plan {
    Route route = Route::rows;
    int64_t tile_columns = 1;
    int64_t tile_rows = 1;  // Along the second axis.
    int64_t tiles = 1;
    int64_t bundle_ranks = 1;  // A power of two; above 1 on the bundled route only.
    int64_t chunks = 1;
    int64_t chunk_ranks = 0;
    bool is_parallel = false;
};

Plan make_plan(const Problem& problem, int threads);

}  // namespace vrank::cpu
