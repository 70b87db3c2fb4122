// Chooses a kernel and its launch shape. Plain data in and out, so it is tested without a GPU.
#pragma once

#include "core/problem.hpp"

namespace vrank::cuda {

constexpr int warp_threads = 32;
constexpr int pack_bytes = 16;     // The widest load and store.
constexpr int max_axes = 24;       // With the rank axis, PyTorch's own limit on a GPU.
constexpr int inline_ranks = 64;   // The pointers of a list that fit in a kernel's arguments.
constexpr int unrolled_ranks = 8;  // Up to here, each rank count has its own straight-line kernel.
constexpr int max_total_bytes = 48;  // A thread's total: eight floats and a weight, padded.
// The kernels are compiled so that this many threads always fit on a multiprocessor, which is
// what lets the planner promise that all blocks of a split launch run at once.
constexpr int resident_threads = 1024;

// A thread's loads in flight, where they are packs.
constexpr int pack_batch = 8;
// Longer chains of additions would let rounding errors outgrow PyTorch's.
constexpr int64_t most_thread_loads = 256;
// Blocks of 1024 threads are up to 6% slower, unless multiprocessors are idle or loads are narrow.
constexpr int tile_threads = 512;
// Up to here, a second block on each multiprocessor only lengthens the merge: 12.0 against 11.4 µs
// at 65536 x 256 in bf16.
constexpr int64_t lone_block_thread_loads = 32;

// Block sizes of the routes that share nothing. From 128 to 512, they differ by under 3%.
constexpr int tiny_threads = 128;
constexpr int wide_threads = 256;

constexpr int gather_width(int element_bytes) {
    return element_bytes == 8 ? 2 : 4;
}

inline int64_t pack_width_of(const Problem& problem) {
    return pack_bytes / element_bytes(problem.dtype);
}

// An "item" is the output that one thread works on.
enum class Route {
    // Stacked, contiguous rows in and a dense matrix out.
    tiny,       // Few ranks. An item is one element.
    wide,       // Few ranks. An item is an aligned pack.
    unaligned,  // An item is a pack, cut from the two aligned packs that it straddles.
    staggered,  // One row. An item is an aligned pack, whose columns differ from rank to rank.
    tall,       // An item is an aligned pack, whose ranks are shared among threads and blocks.
    // Any input and output. Ranks are shared as on the tall route.
    packed,     // An item is an aligned pack.
    gathered,   // An item is a few elements, loaded one by one.
    innermost,  // An item is one element, whose ranks are adjacent and are loaded as packs.
};

struct Plan {
    Route route;
    int64_t items_per_row;
    int threads;                // In a block.
    int64_t blocks = 0;         // Along the items.
    int column_lanes = 1;       // Neighbouring threads, on neighbouring items.
    int rank_lanes = 1;         // Threads of a block that share an item's ranks.
    int splits = 1;             // Blocks that share an item's ranks.
    int64_t partial_bytes = 0;  // Scratch for the totals of those blocks.
    int64_t table_bytes = 0;    // Scratch for the pointers of a long list.
};

Plan make_plan(const Problem& problem, int multiprocessors);

}  // namespace vrank::cuda
