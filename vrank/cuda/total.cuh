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
template <class A>
struct Scaling {
    const A* weights;
    A factor;  // 1 for sum and max, 1 / ranks for mean, -1 for min.
    bool divides_by_weight;
};

__device__ inline float max_or_nan(float a, float b) {
    float result;
    asm("max.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(a), "f"(b));
    return result;
}

__device__ inline double max_or_nan(double a, double b) {
    return a > b || isnan(a) ? a : b;
}

template <class A, int width, Fold fold>
struct alignas(width * sizeof(A) % 16 == 0 ? 16 : sizeof(A)) Total {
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

    __device__ static A weight_of(int64_t rank, const Scaling<A>& scaling) {
        return fold == Fold::weighted ? __ldg(scaling.weights + rank) : scaling.factor;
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

    __device__ Lanes<A, width> result(const Scaling<A>& scaling) const {
        A factor = scaling.factor;
        if constexpr (fold == Fold::weighted) {
            factor = scaling.divides_by_weight ? 1 / lanes[width] : 1;
        }
        Lanes<A, width> values;
#pragma unroll
        for (int i = 0; i < width; ++i) values[i] = lanes[i] * factor;
        return values;
    }
};

// Folds up to `batch` ranks, `step` apart and within `span`. `address(i)` and `weight(i)` describe
// the i-th. Every load is issued before any is used, since bytes in flight are what buy bandwidth.
template <class Sum, int batch, class Reader, class Address, class Weight>
__device__ Sum fold_batch(const Reader& reader, int step, int span, Address address,
                          Weight weight) {
    typename Reader::Raw raw[batch];
    decltype(weight(0)) weights[batch];
#pragma unroll
    for (int i = 0; i < batch; ++i) {
        const auto* source = address(i);
        if (i == 0 || i * step < span) {
            raw[i] = reader.load(source);
            weights[i] = weight(i);
        }
    }
    Sum sum = Sum::of(reader.widen(raw[0]), weights[0]);
#pragma unroll
    for (int i = 1; i < batch; ++i) {
        if (i * step < span) sum.merge(Sum::of(reader.widen(raw[i]), weights[i]));
    }
    return sum;
}

// The ranks that one thread folds: first, first + step, and so on, below end.
template <class Index>
struct RankRange {
    Index first;
    int step;
    Index end;
};

// Folds a range of ranks, of which the first is at `address`; each next one is `pitch` further.
// Summing batch by batch also keeps the chains of additions, and so the rounding error, short.
template <class Sum, int batch, class Reader, class T, class Index>
__device__ Sum fold_strided(const Reader& reader, const T* address, int64_t pitch,
                            RankRange<Index> range, const Scaling<Accumulator<T>>& scaling) {
    Index rank = range.first;
    const auto next_address = [&](int) {
        const T* current = address;
        address += pitch;
        // Hides the sum, or nvcc turns each two-instruction addition into a 64-bit multiplication.
        asm("" : "+l"(address));
        return current;
    };
    const auto weight = [&](int i) { return Sum::weight_of(rank + i * range.step, scaling); };

    Sum total = Sum::identity();
    const Index full_end = range.end - (batch - 1) * range.step;
#pragma unroll 1
    for (; rank < full_end; rank += batch * range.step) {
        total.merge(fold_batch<Sum, batch>(reader, 1, batch, next_address, weight));
    }
    if (rank < range.end) {
        total.merge(
            fold_batch<Sum, batch - 1>(reader, range.step, range.end - rank, next_address, weight));
    }
    return total;
}

}  // namespace vrank::cuda
