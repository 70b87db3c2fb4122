#include "cpu/simd.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <type_traits>
#include <utility>

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/convert-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace vrank::cpu::HWY_NAMESPACE {

constexpr int64_t line_bytes = 64;
// From memory, one Zen 5 core reads long bf16 rows at 20 GB/s with none, 26 with 512 and 29 with
// this.
constexpr int64_t prefetch_bytes = 1024;

template <class T, Fold fold>
class Loops {
    using A = std::conditional_t<std::is_same_v<T, double>, double, float>;
    using Wide = hn::ScalableTag<A>;
    using Narrow = hn::CappedTag<A, 16 / sizeof(A)>;
    using Single = hn::CappedTag<A, 1>;
    static constexpr int64_t line = line_bytes / sizeof(T);

  public:
    static void fold_patches(std::span<const void* const> ranks, Patch patch, Factors factors,
                             bool accumulate, void* totals) {
        static constexpr auto line_folds = list_line_folds(std::make_index_sequence<group_rows>());
        const bool has_lines = patch.columns >= line && !ranks.empty();
        if (has_lines)
            line_folds[ranks.size() - 1](ranks.data(), patch, factors, accumulate, totals);
        const int64_t column = has_lines ? patch.columns / line * line : 0;
        if (patch.columns >= count_lanes(Wide())) {
            fold_rest(Wide(), ranks, patch, column, factors, accumulate, totals);
        } else if (patch.columns >= count_lanes(Narrow())) {
            fold_rest(Narrow(), ranks, patch, column, factors, accumulate, totals);
        } else {
            fold_rest(Single(), ranks, patch, column, factors, accumulate, totals);
        }
    }

    static void fold_runs(const void* first, int64_t pitch, int64_t ranks, int64_t columns,
                          Factors factors, void* totals) {
        for (int64_t column = 0; column < columns; ++column) {
            const T* run = static_cast<const T*>(first) + column * pitch;
            int64_t rank = 0;
            auto total = fold_run<4>(Wide(), run, rank, ranks, factors);
            total = combine(total, fold_run<1>(Narrow(), run, rank, ranks, factors));
            total = combine(total, fold_run<1>(Single(), run, rank, ranks, factors));
            static_cast<A*>(totals)[column] = hn::GetLane(total);
        }
    }

    static void finish(const void* totals, int64_t columns, double divisor, void* out) {
        const auto* from = static_cast<const A*>(totals);
        auto* to = static_cast<T*>(out);
        const int64_t column = divide(Wide(), from, 0, columns, static_cast<A>(divisor), to);
        divide(Single(), from, column, columns, static_cast<A>(divisor), to);
    }

  private:
    template <class D>
    static HWY_INLINE int64_t count_lanes(D d) {
        return static_cast<int64_t>(hn::Lanes(d));
    }

    template <class D>
    static HWY_INLINE auto identity(D d) {
        return hn::Set(d, fold == Fold::extreme ? -std::numeric_limits<A>::infinity() : A{0});
    }

    template <class V>
    static HWY_INLINE V combine(V a, V b) {
        if constexpr (fold != Fold::extreme) return hn::Add(a, b);
        return hn::IfThenElse(hn::Or(hn::Gt(b, a), hn::IsNaN(b)), b, a);
    }

    template <class V>
    static HWY_INLINE V add(V total, V values, V factor) {
        if constexpr (fold == Fold::weighted) return hn::MulAdd(values, factor, total);
        return combine(total, fold == Fold::sum ? values : hn::Mul(values, factor));
    }

    template <class D>
    static HWY_INLINE auto load_factors(D d, const Factors& factors, int64_t rank) {
        if constexpr (fold != Fold::weighted) return hn::Set(d, static_cast<A>(factors.sign));
        const int64_t index = rank * factors.weight_stride;
        return factors.narrow_weights ? load(d, static_cast<const T*>(factors.weights) + index)
                                      : load(d, static_cast<const A*>(factors.weights) + index);
    }

    static HWY_INLINE A factor_of(const Factors& factors, int64_t rank) {
        return hn::GetLane(load_factors(Single(), factors, rank));
    }

    // The address may lie outside the input, which a prefetch allows and a pointer does not.
    static HWY_INLINE void prefetch(const T* run, int64_t column) {
        const uintptr_t address = reinterpret_cast<uintptr_t>(run) + column * sizeof(T);
        __builtin_prefetch(std::bit_cast<const void*>(address));
    }

    // Folds as much of each run as fills cache lines. The loop over the ranks is unrolled, so that
    // their addresses stay in registers and each has a load instruction with a constant stride.
    template <int count>
    static void fold_lines(const void* const* ranks, Patch patch, Factors factors, bool accumulate,
                           void* totals) {
        const Wide d;
        A scales[count];
        for (int i = 0; i < count; ++i) scales[i] = factor_of(factors, i);
        for (int64_t row = 0; row < patch.rows; ++row) {
            A* row_totals = static_cast<A*>(totals) + row * patch.columns;
            const T* runs[count];
            for (int i = 0; i < count; ++i) {
                runs[i] = static_cast<const T*>(ranks[i]) + row * patch.pitch;
            }
            for (int64_t first = 0; first + line <= patch.columns; first += line) {
                int64_t ahead = first + prefetch_bytes / int64_t{sizeof(T)};
                if (ahead >= patch.columns) ahead += patch.next - patch.columns;
                for (const T* run : runs) prefetch(run, ahead);
                HWY_UNROLL(2)
                for (int64_t lane = 0; lane < line; lane += count_lanes(d)) {
                    auto sum = identity(d);
                    for (int i = 0; i < count; ++i) {
                        sum = add(sum, load(d, runs[i] + first + lane), hn::Set(d, scales[i]));
                    }
                    A* total = row_totals + first + lane;
                    store(d, accumulate ? combine(load(d, total), sum) : sum, total);
                }
            }
        }
    }

    template <size_t... counts>
    static constexpr auto list_line_folds(std::index_sequence<counts...> /*counts*/) {
        return std::array{&fold_lines<counts + 1>...};
    }

    // Folds the columns from `start` on, in runs of at least one vector. The last vector overlaps
    // the one before, where single elements would take a pass over the ranks each.
    template <class D>
    static HWY_INLINE void fold_rest(D d, std::span<const void* const> ranks, Patch patch,
                                     int64_t start, Factors factors, bool accumulate,
                                     void* totals) {
        const int64_t lanes = count_lanes(d);
        for (int64_t column = start; column < patch.columns; column += lanes) {
            const int64_t first = std::min(column, patch.columns - lanes);
            const auto is_done = hn::FirstN(d, column - first);
            for (int64_t row = 0; row < patch.rows; ++row) {
                auto sum = identity(d);
                for (int64_t rank = 0; rank < std::ssize(ranks); ++rank) {
                    const T* from = static_cast<const T*>(ranks[rank]) + row * patch.pitch + first;
                    sum = add(sum, load(d, from), hn::Set(d, factor_of(factors, rank)));
                }
                A* total = static_cast<A*>(totals) + row * patch.columns + first;
                if (accumulate) {
                    const auto old = load(d, total);
                    sum = hn::IfThenElse(is_done, old, combine(old, sum));
                }
                store(d, sum, total);
            }
        }
    }

    template <class D>
    static HWY_INLINE A across_lanes(D d, hn::Vec<D> totals) {
        if constexpr (fold != Fold::extreme) return hn::GetLane(hn::SumOfLanes(d, totals));
        if (!hn::AllFalse(d, hn::IsNaN(totals))) return std::numeric_limits<A>::quiet_NaN();
        return hn::GetLane(hn::MaxOfLanes(d, totals));
    }

    // Folds `vectors` at a time while they fit, and advances `rank` past them.
    template <int vectors, class D>
    static HWY_INLINE auto fold_run(D d, const T* run, int64_t& rank, int64_t end,
                                    Factors factors) {
        const int64_t lanes = count_lanes(d);
        if (rank + vectors * lanes > end) return identity(Single());
        hn::Vec<D> sums[vectors];
        for (auto& sum : sums) sum = identity(d);
        while (rank + vectors * lanes <= end) {
            for (int i = 0; i < vectors; ++i, rank += lanes) {
                sums[i] = add(sums[i], load(d, run + rank), load_factors(d, factors, rank));
            }
        }
        for (int i = 1; i < vectors; ++i) sums[0] = combine(sums[0], sums[i]);
        return hn::Set(Single(), across_lanes(d, sums[0]));
    }

    template <class D>
    static HWY_INLINE int64_t divide(D d, const A* totals, int64_t column, int64_t end, A divisor,
                                     T* out) {
        const int64_t lanes = count_lanes(d);
        for (; column + lanes <= end; column += lanes) {
            store(d, hn::Div(load(d, totals + column), hn::Set(d, divisor)), out + column);
        }
        return column;
    }
};

template <class T, Fold fold>
constexpr Kernels kernels{Loops<T, fold>::fold_patches, Loops<T, fold>::fold_runs,
                          Loops<T, Fold::sum>::finish};

template <class T>
Kernels kernels_of(Fold fold) {
    if (fold == Fold::sum) return kernels<T, Fold::sum>;
    return fold == Fold::weighted ? kernels<T, Fold::weighted> : kernels<T, Fold::extreme>;
}

Kernels kernels_for(DType dtype, Fold fold) {
    if (dtype == DType::f16) return kernels_of<hwy::float16_t>(fold);
    if (dtype == DType::bf16) return kernels_of<hwy::bfloat16_t>(fold);
    return dtype == DType::f32 ? kernels_of<float>(fold) : kernels_of<double>(fold);
}

}  // namespace vrank::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace vrank::cpu {

HWY_EXPORT(kernels_for);

Kernels select_kernels(DType dtype, Fold fold) {
    return HWY_DYNAMIC_DISPATCH(kernels_for)(dtype, fold);
}

}  // namespace vrank::cpu
#endif
