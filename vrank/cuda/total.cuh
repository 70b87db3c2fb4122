// The running result of one thread, and the loop that feeds it.
#pragma once

#include <cuda/std/array>

#include <cmath>
#include <type_traits>

#include "core/problem.hpp"

namespace vrank::cuda {

template <class T>
using Accumulator = std::conditional_t<std::is_same_v<T, double>, double, float>;

template <class A, int width>
using Lanes = ::cuda::std::array<A, width>;

// What turns a fold into an operation.
template <class T>
struct Scaling {
    using A = Accumulator<T>;

    const void* weights;
    A factor;  // 1 for sum and max, 1 / ranks for mean, -1 for min.
    bool divides_by_weight;
    bool narrow_weights;  // They have type T, and not A.

    // Narrow weights stay raw bits until they are used, so that no load waits for another.
    template <Fold fold>
    __device__ A load_weight(int64_t rank) const {
        if constexpr (fold != Fold::weighted) return factor;
        if (sizeof(T) == 2 && narrow_weights) {
            return __uint_as_float(__ldg(static_cast<const uint16_t*>(weights) + rank));
        }
        return __ldg(static_cast<const A*>(weights) + rank);
    }

    template <Fold fold>
    __device__ A widen_weight(A raw) const {
        if constexpr (fold == Fold::weighted && sizeof(T) == 2) {
            const uint16_t bits = __float_as_uint(raw);
            if (narrow_weights) return static_cast<A>(reinterpret_cast<const T&>(bits));
        }
        return raw;
    }
};

__device__ inline float max_or_nan(float a, float b) {
    float result;
    asm("max.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(a), "f"(b));
    return result;
}

__device__ inline double max_or_nan(double a, double b) {
    return a > b || isnan(a) ? a : b;
}

template <class T, int width, Fold kind>
struct alignas(width * sizeof(Accumulator<T>) % 16 == 0 ? 16 : sizeof(Accumulator<T>)) Total {
    using A = Accumulator<T>;
    static constexpr Fold fold = kind;
    // A weighted fold sums its weights in one more lane.
    static constexpr int size = width + (fold == Fold::weighted ? 1 : 0);
    A lanes[size];

    __device__ static A combine(A a, A b) {
        return fold == Fold::extreme ? max_or_nan(a, b) : a + b;
    }

    __device__ static Total identity() {
        Total total;
#pragma unroll
        for (A& lane : total.lanes) lane = fold == Fold::extreme ? -INFINITY : 0;
        return total;
    }

    // The total of a single rank.
    __device__ static Total of(const Lanes<A, width>& values, A weight) {
        Total total;
#pragma unroll
        for (int i = 0; i < width; ++i) {
            total.lanes[i] = fold == Fold::sum ? values[i] : weight * values[i];
        }
        if constexpr (fold == Fold::weighted) total.lanes[width] = weight;
        return total;
    }

    __device__ void merge(Total other) {
#pragma unroll
        for (int i = 0; i < size; ++i) lanes[i] = combine(lanes[i], other.lanes[i]);
    }

    __device__ Lanes<A, width> result(const Scaling<T>& scaling) const {
        Lanes<A, width> values;
#pragma unroll
        for (int i = 0; i < width; ++i) {
            if constexpr (fold == Fold::weighted) {
                // The reciprocal of a tiny sum of weights would overflow.
                values[i] = scaling.divides_by_weight ? lanes[i] / lanes[width] : lanes[i];
            } else {
                values[i] = lanes[i] * scaling.factor;
            }
        }
        return values;
    }
};

// The ranks that one thread folds: first, first + step, and so on, below end.
template <class Index>
struct RankRange {
    Index first;
    int step;
    Index end;
};

// Folds `batch` ranks from `first` on, or those within `span`, if given; `address(i)` locates the
// i-th. Every load is issued before any is used, since bytes in flight are what buy bandwidth.
template <class Sum, int batch, class Reader, class Address, class T>
__device__ Sum fold_batch(const Reader& reader, Address&& address, const Scaling<T>& scaling,
                          int64_t first = 0, int step = 1, int span = 0) {
    const auto has_rank = [&](int i) { return i == 0 || span == 0 || i * step < span; };
    typename Reader::Raw raw[batch];
    Accumulator<T> weights[batch];
#pragma unroll
    for (int i = 0; i < batch; ++i) {
        weights[i] = scaling.template load_weight<Sum::fold>(first + (has_rank(i) ? i * step : 0));
    }
#pragma unroll
    for (int i = 0; i < batch; ++i) {
        const T* source = address(i);
        if (has_rank(i)) raw[i] = reader.load(source);
    }
    const auto total_of = [&](int i) {
        return Sum::of(reader.widen(raw[i]), scaling.template widen_weight<Sum::fold>(weights[i]));
    };
    Sum sum = total_of(0);
#pragma unroll
    for (int i = 1; i < batch; ++i) {
        if (has_rank(i)) sum.merge(total_of(i));
    }
    return sum;
}

// Yields `address`, then each address that lies `pitch` further.
template <class T>
struct Walk {
    const T* address;
    int64_t pitch;

    __device__ const T* operator()(int /*index*/) {
        const T* current = address;
        address += pitch;
        // Hides the sum, or nvcc turns each two-instruction addition into a 64-bit multiplication.
        asm("" : "+l"(address));
        return current;
    }
};

// Summing batch by batch also keeps the chains of additions, and so the rounding error, short.
template <class Sum, int batch, class Reader, class T, class Index>
__device__ Sum fold_range(const Reader& reader, Walk<T> walk, RankRange<Index> range,
                          const Scaling<T>& scaling) {
    Sum total = Sum::identity();
    Index rank = range.first;
    const Index full_end = range.end - (batch - 1) * range.step;
#pragma unroll 1
    for (; rank < full_end; rank += batch * range.step) {
        total.merge(fold_batch<Sum, batch>(reader, walk, scaling, rank, range.step));
    }
    if (rank < range.end) {
        const int span = range.end - rank;
        __builtin_assume(span > 0);
        total.merge(fold_batch<Sum, batch - 1>(reader, walk, scaling, rank, range.step, span));
    }
    return total;
}

// The same additions in the same order as fold_range, with every load behind a test of its rank.
template <class Sum, int batch, class Reader, class T>
__device__ Sum fold_guarded_range(const Reader& reader, Walk<T> walk, RankRange<int> range,
                                  const Scaling<T>& scaling) {
    Sum total = Sum::identity();
#pragma unroll 1
    for (int span = range.end - range.first; span > 0; span -= batch * range.step) {
        total.merge(
            fold_batch<Sum, batch>(reader, walk, scaling, range.end - span, range.step, span));
    }
    return total;
}

}  // namespace vrank::cuda
