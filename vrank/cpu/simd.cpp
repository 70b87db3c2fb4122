#include "cpu/simd.hpp"

#include <limits>
#include <type_traits>

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/convert-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace vrank::cpu::HWY_NAMESPACE {

template <class T, Fold fold>
class Loops {
    using A = std::conditional_t<std::is_same_v<T, double>, double, float>;
    using Wide = hn::ScalableTag<A>;
    using Narrow = hn::CappedTag<A, 16 / sizeof(A)>;
    using Single = hn::CappedTag<A, 1>;

  public:
    static void fold_patches(std::span<const void* const> ranks, Patch patch, Factors factors,
                             bool accumulate, void* totals) {
        for (int64_t row = 0; row < patch.rows; ++row) {
            const RowFold job{ranks, row * patch.pitch, factors, accumulate,
                              static_cast<A*>(totals) + row * patch.columns};
            int64_t column = job.template run<4>(Wide(), 0, patch.columns);
            column = job.template run<2>(Narrow(), column, patch.columns);
            job.template run<1>(Single(), column, patch.columns);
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

    struct RowFold {
        std::span<const void* const> ranks;
        int64_t offset;
        Factors factors;
        bool accumulate;
        A* totals;

        // Advances `vectors` at a time while they fit, and returns where it stopped.
        template <int vectors, class D>
        HWY_INLINE int64_t run(D d, int64_t column, int64_t end) const {
            const auto lanes = static_cast<int64_t>(hn::Lanes(d));
            for (; column + vectors * lanes <= end; column += vectors * lanes) {
                hn::Vec<D> sums[vectors];
                for (auto& sum : sums) sum = identity(d);
                for (int64_t rank = 0; rank < std::ssize(ranks); ++rank) {
                    const T* from = static_cast<const T*>(ranks[rank]) + offset + column;
                    const auto factor =
                        hn::Set(d, hn::GetLane(load_factors(Single(), factors, rank)));
                    for (int i = 0; i < vectors; ++i) {
                        sums[i] = add(sums[i], load(d, from + i * lanes), factor);
                    }
                }
                for (int i = 0; i < vectors; ++i) {
                    A* total = totals + column + i * lanes;
                    store(d, accumulate ? combine(load(d, total), sums[i]) : sums[i], total);
                }
            }
            return column;
        }
    };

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
        const auto lanes = static_cast<int64_t>(hn::Lanes(d));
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
        const auto lanes = static_cast<int64_t>(hn::Lanes(d));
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
