// The items of shared_kernel that take any layout, lists and writing in place. Each knows where it
// lies, how to fold a range of its ranks, and how to write the result.
#pragma once

#include "cuda/access.cuh"

namespace vrank::cuda {

template <class T>
struct GeneralArguments {
    T* in;
    T* out;  // Null means in place.
    int64_t ranks;
    int64_t rank_stride;
    int64_t items;
    int64_t items_per_row;
    int axis_count;
    bool is_stacked;
    Scaling<T> scaling;
    T* const* long_table;
    Axis axes[max_axes];
    T* short_table[inline_ranks];

    __device__ T* const* table() const { return long_table != nullptr ? long_table : short_table; }
};

template <class T>
class GeneralItem {
  public:
    using Arguments = GeneralArguments<T>;
    using Index = int64_t;

    __device__ bool is_in_place() const { return args_.out == nullptr; }

  protected:
    __device__ GeneralItem(const Arguments& args, Index item, int columns_per_item)
        : args_(args), column_(item) {
        if (args.axis_count > 1) {
            uint64_t row = static_cast<uint64_t>(item) / args.items_per_row;
            column_ -= row * args.items_per_row;
#pragma unroll 1
            for (int i = 1; i < args.axis_count; ++i) {
                const Axis& axis = args.axes[i];
                const uint64_t outer = i + 1 < args.axis_count ? row / axis.size : 0;
                move_along(axis, row - outer * axis.size);
                row = outer;
            }
        }
        column_ *= columns_per_item;
        move_along(args.axes[0], column_);
    }

    template <class Sum, int batch, class Reader>
    __device__ Sum fold_with(const Reader& reader, RankRange<Index> range) const {
        if (args_.is_stacked) {
            const Walk<T> walk{args_.in + range.first * args_.rank_stride + in_offset_,
                               range.step * args_.rank_stride};
            return fold_range<Sum, batch>(reader, walk, range, args_.scaling);
        }
        constexpr int list_batch = 4;  // Each rank in flight also holds a pointer.
        T* const* table = args_.table();
        const int last = args_.ranks - 1;
        Sum total = Sum::identity();
#pragma unroll 1
        for (int rank = range.first; rank <= last; rank += list_batch * range.step) {
            const auto address = [&](int i) {
                return table[min(rank + i * range.step, last)] + in_offset_;
            };
            total.merge(fold_batch<Sum, list_batch>(reader, address, args_.scaling, rank,
                                                    range.step, last + 1 - rank));
        }
        return total;
    }

    // In place, a thread overwrites only what it read itself.
    template <class Store>
    __device__ void for_each_target(RankRange<Index> range, Store store) const {
        if (!is_in_place()) return store(args_.out + out_offset_);
#pragma unroll 1
        for (Index rank = range.first; rank < range.end; rank += range.step) {
            T* start = args_.is_stacked ? args_.in + rank * args_.rank_stride : args_.table()[rank];
            store(start + out_offset_);
        }
    }

    const Arguments& args_;
    int64_t column_;
    int64_t in_offset_ = 0;  // In elements, from the start of a rank.
    int64_t out_offset_ = 0;

  private:
    __device__ void move_along(const Axis& axis, int64_t index) {
        in_offset_ += index * axis.in_stride;
        out_offset_ += index * axis.out_stride;
    }
};

template <class T, Fold fold>
class PackItem : public GeneralItem<T> {
    using GeneralItem<T>::args_;

  public:
    using Sum = Total<T, pack_width<T>, fold>;

    __device__ PackItem(const GeneralArguments<T>& args, int64_t item)
        : GeneralItem<T>(args, item, pack_width<T>) {}

    __device__ Sum fold_ranks(RankRange<int64_t> range) const {
        // Weights need the registers that a longer batch would take.
        constexpr int batch = fold == Fold::weighted ? 4 : 8;
        return this->template fold_with<Sum, batch>(PackReader<T>{}, range);
    }

    __device__ void write(const PackLanes<T>& values, RankRange<int64_t> range) const {
        const int64_t stride = args_.axes[0].out_stride;
        this->for_each_target(range, [&](T* target) {
            if (stride == 1 && bytes_past_alignment(target) == 0) return store_pack(target, values);
            store_elements(target, stride, pack_width<T>, values);
        });
    }
};

// An item's elements lie items_per_row columns apart, so that neighbouring threads read
// neighbouring columns in every load.
template <class T, Fold fold>
class GatheredItem : public GeneralItem<T> {
    using GeneralItem<T>::args_;
    static constexpr int width = GatherReader<T>::width;

  public:
    using Sum = Total<T, width, fold>;

    __device__ GatheredItem(const GeneralArguments<T>& args, int64_t item)
        : GeneralItem<T>(args, item, 1) {
#pragma unroll
        for (int i = 1; i < width; ++i) {
            count_ += this->column_ + i * args.items_per_row < args.axes[0].size;
        }
    }

    __device__ Sum fold_ranks(RankRange<int64_t> range) const {
        const GatherReader<T> reader{args_.items_per_row * args_.axes[0].in_stride, count_};
        return this->template fold_with<Sum, 4>(reader, range);
    }

    __device__ void write(const Lanes<Accumulator<T>, width>& values,
                          RankRange<int64_t> range) const {
        const int64_t stride = args_.items_per_row * args_.axes[0].out_stride;
        this->for_each_target(range,
                              [&](T* target) { store_elements(target, stride, count_, values); });
    }

  private:
    int count_ = 1;
};

// One element whose ranks are adjacent: a few at either end, and aligned packs between them. Never
// in place.
template <class T, Fold fold>
class InnermostItem : public GeneralItem<T> {
    static_assert(fold != Fold::weighted, "the lanes of a pack would need different weights");
    using GeneralItem<T>::args_;
    static constexpr int width = pack_width<T>;

  public:
    using Sum = Total<T, 1, fold>;

    __device__ InnermostItem(const GeneralArguments<T>& args, int64_t item)
        : GeneralItem<T>(args, item, 1) {}

    __device__ Sum fold_ranks(RankRange<int64_t> range) const {
        const T* run = args_.in + this->in_offset_;
        const int head = elements_to_alignment(run);
        const int64_t packs = static_cast<uint64_t>(args_.ranks - head) / width;
        const auto body = fold_range<Total<T, width, fold>, 4>(
            PackReader<T>{}, Walk<T>{run + head + range.first * width, range.step * width},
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

    __device__ void write(const Lanes<Accumulator<T>, 1>& values, RankRange<int64_t>) const {
        args_.out[this->out_offset_] = static_cast<T>(values[0]);
    }
};

}  // namespace vrank::cuda
