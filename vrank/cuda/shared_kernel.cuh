// The kernel in which threads share the ranks of an item. A block holds one or more tiles of
// column_lanes x rank_lanes threads, and gridDim.y blocks share each tile. Totals meet in a fixed
// order and never through atomics, so results repeat bit for bit.
#pragma once

#include <cooperative_groups.h>

#include "cuda/plan.hpp"
#include "cuda/total.cuh"

namespace vrank::cuda {

struct Sharing {
    int column_bits;  // log2 of Plan::column_lanes.
    int rank_bits;    // log2 of Plan::rank_lanes.
    void* partials;
};

// A thread's position. From the lowest bits up, threadIdx.x is: column lane, rank lane, tile.
struct Seat {
    int column_lanes;
    int rank_lanes;
    int column_lane;
    int rank_lane;
    int tile;

    __device__ explicit Seat(const Sharing& sharing)
        : column_lanes(1 << sharing.column_bits),
          rank_lanes(1 << sharing.rank_bits),
          column_lane(threadIdx.x & (column_lanes - 1)),
          rank_lane((threadIdx.x >> sharing.column_bits) & (rank_lanes - 1)),
          tile(threadIdx.x >> (sharing.column_bits + sharing.rank_bits)) {}

    __device__ int tile_threads() const { return column_lanes * rank_lanes; }
};

// Leaves the merged total in all of a warp's threads that share an item.
template <class Sum>
__device__ void merge_in_warp(Sum& total, const Seat& seat) {
    const int end = min(seat.tile_threads(), warp_threads);
#pragma unroll 1
    for (int distance = seat.column_lanes; distance < end; distance *= 2) {
#pragma unroll
        for (auto& lane : total.lanes) {
            lane = Sum::combine(lane, __shfl_xor_sync(~0U, lane, distance));
        }
    }
}

// Leaves the merged total in the first warp of each tile, or in all of its warps. Every thread of
// the block must call it.
template <class Sum>
__device__ void merge_in_tile(Sum& total, const Seat& seat, bool for_all_warps) {
    extern __shared__ uint4 shared_memory[];
    merge_in_warp(total, seat);
    if (seat.tile_threads() <= warp_threads) return;

    Sum* warp_totals = reinterpret_cast<Sum*>(shared_memory);
    const int lane = threadIdx.x % warp_threads;
    const int warp = threadIdx.x / warp_threads;
    if (lane < seat.column_lanes) warp_totals[warp * seat.column_lanes + lane] = total;
    __syncthreads();

    const int tile_warps = seat.tile_threads() / warp_threads;
    const int first_warp = warp & -tile_warps;
    if (warp != first_warp && !for_all_warps) return;
    total = Sum::identity();
#pragma unroll 2
    for (int i = lane; i < tile_warps * seat.column_lanes; i += warp_threads) {
        total.merge(warp_totals[first_warp * seat.column_lanes + i]);
    }
    merge_in_warp(total, seat);
}

// This thread's share of the totals that the blocks of its item left, `pitch` apart.
template <class Sum>
__device__ Sum collect_partials(const Sum* partials, int pitch, const Seat& seat) {
    Sum total = Sum::identity();
#pragma unroll 2
    for (int split = seat.rank_lane; split < gridDim.y; split += seat.rank_lanes) {
        total.merge(partials[split * pitch]);
    }
    return total;
}

// With gridDim.y above 1, this needs a cooperative launch. Its barrier costs about 0.3 µs more on
// an H200 than a ticket counter, which would have to be zeroed by another launch or kept between
// calls.
template <class Item>
__global__ void __launch_bounds__(resident_threads, 1)
    shared_kernel(const Sharing sharing, const __grid_constant__ typename Item::Arguments args) {
    using Sum = typename Item::Sum;
    using Index = typename Item::Index;
    const Seat seat(sharing);
    const Index index = static_cast<Index>(blockIdx.x) * (blockDim.x >> sharing.rank_bits) +
                        seat.tile * seat.column_lanes + seat.column_lane;
    // Threads beyond the last item fold nothing, but stay for the shuffles and barriers.
    const bool has_item = index < args.items;
    const Item item(args, index);
    const RankRange<Index> range{static_cast<int>(blockIdx.y) * seat.rank_lanes + seat.rank_lane,
                                 static_cast<int>(gridDim.y) * seat.rank_lanes, args.ranks};

    Sum total = has_item ? item.fold_ranks(range) : Sum::identity();
    merge_in_tile(total, seat, item.is_in_place());
    if (gridDim.y > 1) {
        Sum* partials = static_cast<Sum*>(sharing.partials) + index;
        if (has_item && seat.rank_lane == 0) partials[blockIdx.y * args.items] = total;
        cooperative_groups::this_grid().sync();
        if (blockIdx.y != 0 && !item.is_in_place()) return;
        total = has_item ? collect_partials(partials, args.items, seat) : Sum::identity();
        merge_in_tile(total, seat, item.is_in_place());
    }
    if (has_item && (seat.rank_lane == 0 || item.is_in_place())) {
        item.write(total.result(args.scaling), range);
    }
}

}  // namespace vrank::cuda
