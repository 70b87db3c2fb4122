// The kernel for a matrix with many ranks whose rows do not start on packs.
//
// Rows that lie a multiple of the pack width apart start equally far into a pack. A thread takes
// only such rows, so it loads aligned packs, and each lane of its total still belongs to one
// column. The totals of different threads are staggered against each other, and are lined up once,
// as they merge. A tile reads one pack more than it writes, to cover every offset.
//
// Totals meet in a fixed order and never through atomics, so results repeat bit for bit.
#pragma once

#include <cooperative_groups.h>

#include <algorithm>
#include <type_traits>

#include "core/arithmetic.hpp"
#include "cuda/access.cuh"
#include "cuda/divisor.hpp"

namespace vrank::cuda {

constexpr int merge_batch = 8;

// How the threads of a block merge each column of a matrix of totals. Where there are more threads
// than columns, `groups` of them share a column.
struct MergeShape {
    int rows;
    int columns;
    int groups;
    Divisor by_columns;

    MergeShape(int rows, int columns, int threads)
        : rows(rows),
          columns(columns),
          groups(std::clamp<int>(threads / columns, 1, divide_up(rows, merge_batch))),
          by_columns(columns) {}
};

template <class T>
struct StaggeredArguments {
    const T* in;
    T* out;
    int64_t rank_stride;
    int ranks;
    int columns;
    int first_offset;  // How many elements into a pack `in` lies.
    int last_share;    // The first rank of the threads that take the last one.
    int column_lanes;
    Divisor by_column_lanes;
    Scaling<T> scaling;
    MergeShape in_block;       // The rank lanes by the columns of a tile.
    MergeShape across_blocks;  // The splits by the columns that one of them finishes.
    void* partials;

    // How many elements into a pack the row of `rank` starts.
    __device__ int offset_of(uint32_t rank) const {
        return (first_offset + rank * static_cast<uint32_t>(rank_stride)) % pack_width<T>;
    }
};

// Merges load(first), load(first + step) and so on, below `end`.
template <class Sum, class Load>
__device__ Sum merge_range(int first, int step, int end, const Load& load) {
    Sum total = Sum::identity();
#pragma unroll 1
    for (int row = first; row < end; row += merge_batch * step) {
        Sum parts[merge_batch];
#pragma unroll
        for (int i = 0; i < merge_batch; ++i) {
            // Loading in any case spares a branch for each part.
            parts[i] = load(min(row + i * step, end - 1));
            if (row + i * step >= end) parts[i] = Sum::identity();
        }
#pragma unroll
        for (int i = merge_batch - 1; i > 0; --i) parts[i & (i - 1)].merge(parts[i]);
        total.merge(parts[0]);
    }
    return total;
}

// Merges load(row, column) over the rows, for the first `count` columns, and passes each result to
// store(column, total). Every thread of the block must call it. `spare` has a total for each.
template <class Sum, class Load, class Store>
__device__ void merge_columns(const MergeShape& shape, int count, Sum* spare, const Load& load,
                              const Store& store) {
    if (shape.groups == 1) {
#pragma unroll 1
        for (int column = threadIdx.x; column < count; column += blockDim.x) {
            const auto load_row = [&](int row) { return load(row, column); };
            store(column, merge_range<Sum>(0, 1, shape.rows, load_row));
        }
        return;
    }
    const int group = shape.by_columns.divide(threadIdx.x);
    const int column = threadIdx.x - group * shape.columns;
    if (group < shape.groups && column < count) {
        const auto load_row = [&](int row) { return load(row, column); };
        spare[threadIdx.x] = merge_range<Sum>(group, shape.groups, shape.rows, load_row);
    }
    __syncthreads();
    if (group == 0 && column < count) {
        const auto load_group = [&](int other) { return spare[other * shape.columns + column]; };
        store(column, merge_range<Sum>(0, 1, shape.groups, load_group));
    }
}

// Folds the aligned packs that start at `column`, which may be negative. Lanes beyond either end of
// the row hold values that nothing merges. In the first and the last rank they would lie outside
// the tensor, so that pack is read element by element.
template <class T, Fold fold>
__device__ Total<T, pack_width<T>, fold> fold_packs(const StaggeredArguments<T>& args, int column,
                                                    RankRange<int> range) {
    constexpr int width = pack_width<T>;
    using Sum = Total<T, width, fold>;
    int edge_rank = -1;
    if (column < 0 && range.first == 0) {
        edge_rank = 0;
        range.first = range.step;
    } else if (column > args.columns - width && range.first == args.last_share) {
        edge_rank = --range.end;
    }
    if (edge_rank >= 0) prefetch(args.in + edge_rank * args.rank_stride + max(column, 0));

    // Weights need the registers that a longer batch would take.
    constexpr int batch = fold == Fold::weighted ? 4 : 8;
    const Walk<T> walk{args.in + range.first * args.rank_stride + column,
                       range.step * args.rank_stride};
    // For floats, ptxas puts additions between the loads of an unguarded batch, so that only two or
    // three are in flight. One block on each multiprocessor then took 35% longer than a read.
    Sum total;
    if constexpr (std::is_same_v<T, float>) {
        total = fold_guarded_range<Sum, batch>(PackReader<T>{}, walk, range, args.scaling);
    } else {
        total = fold_range<Sum, batch>(PackReader<T>{}, walk, range, args.scaling);
    }
    if (edge_rank >= 0) {
        Walk<T> row{args.in + edge_rank * args.rank_stride, 0};
        total.merge(fold_batch<Sum, 1>(ClampedPackReader<T>{column, args.columns - 1}, row,
                                       args.scaling, edge_rank));
    }
    return total;
}

// A block's shared memory: for each thread a pack of totals, then for each a spare total, and then
// the weight of each rank lane.
template <class T, Fold fold>
constexpr size_t staggered_shared_bytes(int threads, int rank_lanes) {
    return threads * (sizeof(PackLanes<T>) + sizeof(Total<T, 1, fold>)) +
           rank_lanes * sizeof(Accumulator<T>);
}

// Blocks along x are tiles, and those along y split the ranks and need a cooperative launch.
template <class T, Fold fold>
__global__ void __launch_bounds__(resident_threads, 1)
    staggered_kernel(const __grid_constant__ StaggeredArguments<T> args) {
    constexpr int width = pack_width<T>;
    using A = Accumulator<T>;
    using Sum = Total<T, 1, fold>;
    using Pack = Total<T, width, Fold::sum>;
    extern __shared__ uint4 shared_memory[];
    Pack* packs = reinterpret_cast<Pack*>(shared_memory);
    Sum* spare = reinterpret_cast<Sum*>(packs + blockDim.x);
    A* weights = reinterpret_cast<A*>(spare + blockDim.x);

    const int rank_lanes = args.in_block.rows;
    const int splits = args.across_blocks.rows;
    const int split = blockIdx.y;
    const int first = blockIdx.x * args.in_block.columns;
    const int count = min(args.in_block.columns, args.columns - first);
    const int rank_lane = args.by_column_lanes.divide(threadIdx.x);
    const int column_lane = threadIdx.x - rank_lane * args.column_lanes;
    // The planner makes rank_lanes a multiple of the period of the offsets.
    const int start = column_lane * width - args.offset_of(rank_lane);
    if (rank_lane < rank_lanes && start < count) {
        const auto total = fold_packs<T, fold>(
            args, first + start, {split * rank_lanes + rank_lane, splits * rank_lanes, args.ranks});
        Pack pack;
        memcpy(pack.lanes, total.lanes, sizeof(pack));
        packs[threadIdx.x] = pack;
        if constexpr (fold == Fold::weighted) {
            if (column_lane == 0) weights[rank_lane] = total.lanes[width];
        }
    }
    __syncthreads();

    const auto load_lane = [&](int lane, int column) {
        const A* values = reinterpret_cast<const A*>(packs + lane * args.column_lanes);
        Sum total{values[args.offset_of(lane) + column]};
        if constexpr (fold == Fold::weighted) total.lanes[1] = weights[lane];
        return total;
    };
    const auto write = [&](int column, const Sum& total) {
        args.out[first + column] = static_cast<T>(total.result(args.scaling)[0]);
    };
    Sum* partials = static_cast<Sum*>(args.partials);
    merge_columns(args.in_block, count, spare, load_lane, [&](int column, const Sum& total) {
        if (splits == 1) return write(column, total);
        partials[split * args.columns + first + column] = total;
    });
    if (splits == 1) return;

    // Each block finishes a slice of its tile, so that all partials are fetched at once.
    cooperative_groups::this_grid().sync();
    const int slice = split * args.across_blocks.columns;
    merge_columns(
        args.across_blocks, min(args.across_blocks.columns, count - slice), spare,
        [&](int other, int column) {
            return partials[other * args.columns + first + slice + column];
        },
        [&](int column, const Sum& total) { write(slice + column, total); });
}

}  // namespace vrank::cuda
