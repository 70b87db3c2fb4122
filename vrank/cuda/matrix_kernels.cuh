// The common case, contiguous rows in and a dense matrix out, with 32-bit indices and few
// arguments. A kernel that lasts microseconds pays for every instruction ahead of its first load.
#pragma once

#include "cuda/access.cuh"
#include "cuda/divisor.hpp"

namespace vrank::cuda {

// One row. Making `ranks` a constant saves 0.06 of 1.3 µs on an H200.
template <class T, Fold fold, int ranks>
__global__ void tiny_kernel(const T* in, T* out, int columns, int rank_stride, Scaling<T> scaling) {
    // Spare threads repeat the last column. Behind an early return, the other arguments would be
    // fetched only after `columns` had arrived.
    const int column = min(static_cast<int>(blockIdx.x * tiny_threads + threadIdx.x), columns - 1);
    const auto total = fold_batch<Total<T, 1, fold>, ranks>(
        ElementReader<T>{}, [&](int i) { return in + (column + i * rank_stride); }, scaling);
    out[column] = static_cast<T>(total.result(scaling)[0]);
}

template <class T>
struct MatrixArguments {
    const T* in;
    T* out;
    int64_t rank_stride;
    int64_t row_stride;
    uint32_t items;
    uint32_t items_per_row;
    Divisor by_items_per_row;
    int ranks;
    int columns;
    Scaling<T> scaling;

    // Where items are whole packs.
    __device__ const T* pack_in(uint32_t item) const {
        const uint32_t row = by_items_per_row.divide(item);
        return in + row * row_stride + (item - row * items_per_row) * pack_width<T>;
    }
    __device__ T* pack_out(uint32_t item) const { return out + item * pack_width<T>; }
};

// The launch bounds grant 64 registers. Left alone, ptxas saves registers by holding back loads,
// and a thread then waits for memory twice.
template <class T, Fold fold, int ranks>
__global__ void __launch_bounds__(wide_threads, resident_threads / wide_threads)
    wide_kernel(const MatrixArguments<T> args) {
    const uint32_t item = blockIdx.x * wide_threads + threadIdx.x;
    if (item >= args.items) return;
    const auto total = fold_batch<Total<T, pack_width<T>, fold>, ranks>(
        PackReader<T>{}, Walk<T>{args.pack_in(item), args.rank_stride}, args.scaling);
    store_pack(args.pack_out(item), total.result(args.scaling));
}

// Each row is cut into a body of packs, aligned in the output, and two ends. The ends are one to
// two packs long, so the body's wide loads stay inside the row. A row's first warp takes the ends.
template <class T, Fold fold>
__global__ void __launch_bounds__(wide_threads, resident_threads / wide_threads)
    unaligned_kernel(const MatrixArguments<T> args) {
    constexpr int width = pack_width<T>;
    static_assert(4 * width <= warp_threads);
    const uint32_t item = blockIdx.x * wide_threads + threadIdx.x;
    if (item >= args.items) return;
    const uint32_t row = args.by_items_per_row.divide(item);
    const int slot = item - row * args.items_per_row;
    const T* in = args.in + row * args.row_stride;
    T* out = args.out + row * args.columns;
    const RankRange<int> all{0, 1, args.ranks};

    const int head = width + elements_to_alignment(out);
    const int packs = (args.columns - head) / width - 1;
    if (slot < warp_threads) {
        const uint32_t column = slot < head ? slot : slot + packs * uint32_t{width};
        if (column >= args.columns) return;
        const auto total = fold_range<Total<T, 1, fold>, 8>(
            ElementReader<T>{}, Walk<T>{in + column, args.rank_stride}, all, args.scaling);
        out[column] = static_cast<T>(total.result(args.scaling)[0]);
    } else if (slot - warp_threads < packs) {
        const int column = head + (slot - warp_threads) * width;
        const auto total = fold_range<Total<T, width, fold>, 4>(
            ShiftedPackReader<T>{}, Walk<T>{in + column, args.rank_stride}, all, args.scaling);
        store_pack(out + column, total.result(args.scaling));
    }
}

// The tall route's item for shared_kernel. On an H200 it is about 0.6 µs faster than PackItem.
template <class T, Fold fold>
class TallItem {
  public:
    using Arguments = MatrixArguments<T>;
    using Index = int;
    using Sum = Total<T, pack_width<T>, fold>;

    __device__ TallItem(const Arguments& args, Index item) : args_(args), item_(item) {}

    __device__ bool is_in_place() const { return false; }

    __device__ Sum fold_ranks(RankRange<Index> range) const {
        const Walk<T> walk{args_.pack_in(item_) + range.first * args_.rank_stride,
                           range.step * args_.rank_stride};
        return fold_range<Sum, 8>(PackReader<T>{}, walk, range, args_.scaling);
    }

    __device__ void write(const PackLanes<T>& values, RankRange<Index> /*range*/) const {
        store_pack(args_.pack_out(item_), values);
    }

  private:
    const Arguments& args_;
    Index item_;
};

}  // namespace vrank::cuda
