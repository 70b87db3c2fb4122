// The kernels in which one thread folds all ranks of its item, and threads never talk.
#pragma once

#include "cuda/access.cuh"
#include "cuda/divisor.hpp"

namespace vrank::cuda {

// One row of at most `batch` ranks. The run time is one trip to memory plus this code's own
// latency, so there is no loop and all indices are 32 bits wide.
template <class T, Fold fold, int batch>
__global__ void tiny_kernel(const T* in, T* out, int columns, int rank_stride, int ranks,
                            Scaling<Accumulator<T>> scaling) {
    using Sum = Total<Accumulator<T>, 1, fold>;
    const int column = blockIdx.x * blockDim.x + threadIdx.x;
    if (column >= columns) return;
    const Sum total = fold_batch<Sum, batch>(
        ElementReader<T>{}, 1, ranks, [&](int i) { return in + (column + i * rank_stride); },
        [&](int i) { return Sum::weight_of(i, scaling); });
    out[column] = static_cast<T>(total.result(scaling)[0]);
}

// Contiguous rows in, a dense matrix out.
template <class T>
struct FlatArguments {
    const T* in;
    T* out;
    int64_t rank_stride;
    int64_t row_stride;
    uint32_t items;
    uint32_t items_per_row;
    Divisor by_items_per_row;
    int ranks;
    int columns;
    Scaling<Accumulator<T>> scaling;

    template <Fold fold, int width, int batch, class Reader>
    __device__ auto reduce(const Reader& reader, const T* address) const {
        using Sum = Total<Accumulator<T>, width, fold>;
        const RankRange<int> all{0, 1, ranks};
        return fold_strided<Sum, batch>(reader, address, rank_stride, all, scaling).result(scaling);
    }
};

template <class T, Fold fold, int batch>
__global__ void wide_kernel(const FlatArguments<T> args) {
    constexpr int width = pack_width<T>;
    const uint32_t item = blockIdx.x * blockDim.x + threadIdx.x;
    if (item >= args.items) return;
    const uint32_t row = args.by_items_per_row.divide(item);
    const uint32_t column = (item - row * args.items_per_row) * width;
    const T* in = args.in + row * args.row_stride + column;
    store_pack(args.out + item * width,
               args.template reduce<fold, width, batch>(PackReader<T>{}, in));
}

// Each row is cut into a body of packs, aligned in the output, and two ends. The ends are one to
// two packs long, so the body's wide loads stay inside the row. A row's first warp takes the ends.
template <class T, Fold fold>
__global__ void unaligned_kernel(const FlatArguments<T> args) {
    constexpr int width = pack_width<T>;
    static_assert(4 * width <= warp_threads);
    const uint32_t item = blockIdx.x * blockDim.x + threadIdx.x;
    if (item >= args.items) return;
    const uint32_t row = args.by_items_per_row.divide(item);
    const int slot = item - row * args.items_per_row;
    const T* in = args.in + row * args.row_stride;
    T* out = args.out + row * args.columns;

    const int head = width + elements_to_alignment(out);
    const int packs = (args.columns - head) / width - 1;
    if (slot < warp_threads) {
        const uint32_t column = slot < head ? slot : slot + packs * uint32_t{width};
        if (column >= args.columns) return;
        const auto values = args.template reduce<fold, 1, 8>(ElementReader<T>{}, in + column);
        out[column] = static_cast<T>(values[0]);
    } else if (slot - warp_threads < packs) {
        const int column = head + (slot - warp_threads) * width;
        store_pack(out + column,
                   args.template reduce<fold, width, 4>(ShiftedPackReader<T>{}, in + column));
    }
}

}  // namespace vrank::cuda
