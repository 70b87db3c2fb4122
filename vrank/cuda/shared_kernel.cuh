// The kernel in which threads share the ranks of an item. A block holds one or more tiles of
// column_lanes x rank_lanes threads, and `splits` blocks share each tile. Totals meet in a fixed
// order and never through atomics, so results repeat bit for bit.
#pragma once

#include <cooperative_groups.h>

#include "cuda/plan.hpp"
#include "cuda/total.cuh"

namespace vrank::cuda {

// From the lowest bits up, threadIdx.x is: column lane, rank lane, tile.
struct Sharing {
    int column_bits;  // log2 of Plan::column_lanes.
    int rank_bits;    // log2 of Plan::rank_lanes.
    int items_per_block;
    int splits;
    void* partials;

    __device__ int column_lane() const { return threadIdx.x & ((1 << column_bits) - 1); }
    __device__ int rank_lane() const { return (threadIdx.x >> column_bits) & (rank_lanes() - 1); }
    __device__ int rank_lanes() const { return 1 << rank_bits; }
    __device__ int tile() const { return threadIdx.x >> (column_bits + rank_bits); }
    __device__ int tile_threads() const { return 1 << (column_bits + rank_bits); }
};

// Merges `parts` values, `pitch` apart, pairwise.
template <class Sum, int parts, class A>
__device__ A merge_values(const A* values, int pitch) {
    if constexpr (parts == 1) {
        return *values;
    } else {
        return Sum::combine(merge_values<Sum, parts / 2>(values, pitch),
                            merge_values<Sum, parts / 2>(values + parts / 2 * pitch, pitch));
    }
}

// Folds an array of parts * count values onto its first `count`, with the threads of one tile.
template <class Sum, int parts, class A>
__device__ void fold_array(A* values, int count, int tile_threads) {
#pragma unroll 1
    for (int i = threadIdx.x & (tile_threads - 1); i < count; i += tile_threads) {
        values[i] = merge_values<Sum, parts>(values + i, count);
    }
}

// Returns the merged total of the rank lanes. Every thread of the block must call it.
//
// In shared memory the totals are a matrix with a row for each rank lane, and a thread adds single
// values down a column. Shuffles would move every lane of a total at every step, and at the end of
// a kernel nothing hides those instructions.
template <class Sum>
__device__ Sum merge_in_tile(const Sum& total, const Sharing& sharing) {
    using A = typename Sum::A;
    extern __shared__ uint4 shared_memory[];
    Sum* totals = reinterpret_cast<Sum*>(shared_memory);
    totals[threadIdx.x] = total;
    __syncthreads();

    const int threads = sharing.tile_threads();
    Sum* first_row = totals + sharing.tile() * threads;
    A* values = reinterpret_cast<A*>(first_row);
    const int row_values = sizeof(Sum) / sizeof(A) << sharing.column_bits;
#pragma unroll 1
    for (int rows = sharing.rank_lanes(); rows > 1; rows /= 16) {
        if (rows >= 16) {
            fold_array<Sum, 16>(values, rows / 16 * row_values, threads);
        } else if (rows == 8) {
            fold_array<Sum, 8>(values, row_values, threads);
        } else if (rows == 4) {
            fold_array<Sum, 4>(values, row_values, threads);
        } else {
            fold_array<Sum, 2>(values, row_values, threads);
        }
        __syncthreads();
    }
    return first_row[sharing.column_lane()];
}

// This thread's share of the totals that the blocks of its item left, `pitch` apart.
template <class Sum>
__device__ Sum collect_partials(const Sum* partials, int pitch, const Sharing& sharing) {
    Sum total = Sum::identity();
#pragma unroll 1
    for (int split = sharing.rank_lane(); split < sharing.splits; split += sharing.rank_lanes()) {
        total.merge(partials[split * pitch]);
    }
    return total;
}

// Splits need a cooperative launch. On an H200 its barrier costs about 0.3 µs more than a ticket
// counter, which would have to be zeroed by another launch or kept between calls.
template <class Item>
__global__ void __launch_bounds__(resident_threads, 1)
    shared_kernel(const Sharing sharing, const __grid_constant__ typename Item::Arguments args) {
    using Sum = typename Item::Sum;
    using Index = typename Item::Index;
    const Index index = static_cast<Index>(blockIdx.x) * sharing.items_per_block +
                        (sharing.tile() << sharing.column_bits) + sharing.column_lane();
    // Threads beyond the last item fold nothing, but stay for the barriers.
    const bool has_item = index < args.items;
    const Item item(args, index);
    const int split = blockIdx.y;
    const RankRange<Index> range{(split << sharing.rank_bits) + sharing.rank_lane(),
                                 sharing.splits << sharing.rank_bits, args.ranks};
    const bool is_first_lane = has_item && sharing.rank_lane() == 0;

    Sum total = has_item ? item.fold_ranks(range) : Sum::identity();
    if (sharing.rank_bits > 0) total = merge_in_tile(total, sharing);
    if (sharing.splits > 1) {
        Sum* partials = static_cast<Sum*>(sharing.partials) + index;
        if (is_first_lane) partials[split * args.items] = total;
        cooperative_groups::this_grid().sync();
        // In place, every block needs the result, to overwrite its own ranks.
        if (split != 0 && !item.is_in_place()) return;
        total = has_item ? collect_partials(partials, args.items, sharing) : Sum::identity();
        total = merge_in_tile(total, sharing);
    }
    if (item.is_in_place() ? has_item : is_first_lane) {
        item.write(total.result(args.scaling), range);
    }
}

}  // namespace vrank::cuda
