// What one thread of the tiled kernel works on: where its item lies, how to fold a range of its
// ranks, and how to store it. One class for each route.
#pragma once

#include "cuda/access.cuh"

namespace vrank::cuda {

template <class T>
struct TileArguments {
    T* in;
    T* out;  // Null means in place.
    int64_t ranks;
    int64_t rank_stride;
    int64_t items;
    int64_t items_per_row;
    int column_bits;  // log2 of Plan::column_lanes.
    int rank_bits;    // log2 of Plan::rank_lanes.
    int axis_count;
    bool is_stacked;
    Scaling<Accumulator<T>> scaling;
    void* partials;
    T* const* long_table;
    Axis axes[max_axes];
    T* short_table[inline_ranks];

    __device__ T* const* table() const { return long_table != nullptr ? long_table : short_table; }
    __device__ T* rank_start(int64_t rank) const {
        return is_stacked ? in + rank * rank_stride : table()[rank];
    }
};

// Where an item starts, in elements from the start of a rank and of the output.
struct Place {
    int64_t column, in, out;
};

template <class T>
__device__ Place locate(const TileArguments<T>& args, int64_t item, int columns_per_item) {
    Place place{item, 0, 0};
    if (args.axis_count > 1) {
        uint64_t row = static_cast<uint64_t>(item) / args.items_per_row;
        place.column -= row * args.items_per_row;
#pragma unroll 1
        for (int i = 1; i < args.axis_count; ++i) {
            const Axis& axis = args.axes[i];
            const uint64_t outer = i + 1 < args.axis_count ? row / axis.size : 0;
            const int64_t index = row - outer * axis.size;
            place.in += index * axis.in_stride;
            place.out += index * axis.out_stride;
            row = outer;
        }
    }
    place.column *= columns_per_item;
    place.in += place.column * args.axes[0].in_stride;
    place.out += place.column * args.axes[0].out_stride;
    return place;
}

// Folds the element or pack at `offset` in a range of ranks, stacked or listed.
template <class Sum, int batch, class Reader, class T>
__device__ Sum fold_ranks(const TileArguments<T>& args, const Reader& reader, int64_t offset,
                          RankRange<int64_t> range) {
    if (args.is_stacked) {
        const T* first = args.in + range.first * args.rank_stride + offset;
        return fold_strided<Sum, batch>(reader, first, range.step * args.rank_stride, range,
                                        args.scaling);
    }
    T* const* table = args.table();
    const int last = args.ranks - 1;
    Sum total = Sum::identity();
#pragma unroll 1
    for (int rank = range.first; rank < range.end; rank += 4 * range.step) {
        total.merge(fold_batch<Sum, 4>(
            reader, range.step, range.end - rank,
            [&](int i) { return table[min(rank + i * range.step, last)] + offset; },
            [&](int i) { return Sum::weight_of(rank + i * range.step, args.scaling); }));
    }
    return total;
}

template <class T, Fold fold>
class PackItem {
  public:
    using Sum = Total<Accumulator<T>, pack_width<T>, fold>;

    __device__ PackItem(const TileArguments<T>& args, int64_t item)
        : args_(args), place_(locate(args, item, pack_width<T>)) {}

    __device__ Sum fold_range(RankRange<int64_t> range) const {
        // Weights need the registers that a longer batch would take.
        constexpr int batch = fold == Fold::weighted ? 4 : 8;
        return fold_ranks<Sum, batch>(args_, PackReader<T>{}, place_.in, range);
    }

    __device__ void store(T* tensor, const PackLanes<T>& values) const {
        T* address = tensor + place_.out;
        const int64_t stride = args_.axes[0].out_stride;
        if (stride == 1 && bytes_past_alignment(address) == 0) return store_pack(address, values);
        store_elements(address, stride, pack_width<T>, values);
    }

  private:
    const TileArguments<T>& args_;
    Place place_;
};

// An item's elements lie items_per_row columns apart, so that neighbouring threads read
// neighbouring columns in every load.
template <class T, Fold fold>
class GatheredItem {
    static constexpr int width = GatherReader<T>::width;

  public:
    using Sum = Total<Accumulator<T>, width, fold>;

    __device__ GatheredItem(const TileArguments<T>& args, int64_t item)
        : args_(args), place_(locate(args, item, 1)) {
#pragma unroll
        for (int i = 1; i < width; ++i) {
            count_ += place_.column + i * args.items_per_row < args.axes[0].size;
        }
    }

    __device__ Sum fold_range(RankRange<int64_t> range) const {
        const GatherReader<T> reader{args_.items_per_row * args_.axes[0].in_stride, count_};
        return fold_ranks<Sum, 4>(args_, reader, place_.in, range);
    }

    __device__ void store(T* tensor, const Lanes<Accumulator<T>, width>& values) const {
        const int64_t stride = args_.items_per_row * args_.axes[0].out_stride;
        store_elements(tensor + place_.out, stride, count_, values);
    }

  private:
    const TileArguments<T>& args_;
    Place place_;
    int count_ = 1;
};

// One element whose ranks are adjacent: a few at either end, and aligned packs between them.
template <class T, Fold fold>
class InnermostItem {
    static_assert(fold != Fold::weighted, "the lanes of a pack would need different weights");
    static constexpr int width = pack_width<T>;

  public:
    using Sum = Total<Accumulator<T>, 1, fold>;

    __device__ InnermostItem(const TileArguments<T>& args, int64_t item)
        : args_(args), place_(locate(args, item, 1)) {}

    __device__ Sum fold_range(RankRange<int64_t> range) const {
        const T* run = args_.in + place_.in;
        const int head = elements_to_alignment(run);
        const int64_t packs = static_cast<uint64_t>(args_.ranks - head) / width;
        const auto body = fold_strided<Total<Accumulator<T>, width, fold>, 4>(
            PackReader<T>{}, run + head + range.first * width, range.step * width,
            RankRange<int64_t>{range.first, range.step, packs}, args_.scaling);

        Sum total = Sum::identity();
#pragma unroll
        for (const auto lane : body.lanes) total.merge({lane});
#pragma unroll 1
        for (int64_t i = range.first; i < args_.ranks - packs * width; i += range.step) {
            const T element = run[i < head ? i : i + packs * width];
            total.merge(Sum::of({static_cast<Accumulator<T>>(element)}, args_.scaling.factor));
        }
        return total;
    }

    __device__ void store(T* tensor, const Lanes<Accumulator<T>, 1>& values) const {
        tensor[place_.out] = static_cast<T>(values[0]);
    }

  private:
    const TileArguments<T>& args_;
    Place place_;
};

}  // namespace vrank::cuda
