#pragma once

// The judge's arithmetic on single elements, written once for the CPU and the GPU. None of it
// goes through PyTorch, which a candidate can patch.

#include <cfloat>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "worker/dtype.hpp"

#ifdef __CUDACC__
#define WARPJUDGE_ANYWHERE __host__ __device__
#else
#define WARPJUDGE_ANYWHERE
#endif

namespace warpjudge {

/// SplitMix64's finaliser: each input bit changes about half of the output bits.
WARPJUDGE_ANYWHERE inline uint64_t mix(uint64_t bits) {
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
    return bits ^ (bits >> 31);
}

template <class To, class From>
WARPJUDGE_ANYWHERE To from_bits(From bits) {
    static_assert(sizeof(To) == sizeof(From));
    To value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

WARPJUDGE_ANYWHERE inline bool is_finite(double value) {
    return fabs(value) <= DBL_MAX;
}

WARPJUDGE_ANYWHERE inline double larger(double a, double b) {
    return a > b ? a : b;
}

WARPJUDGE_ANYWHERE inline float widen_float16(uint32_t bits) {
    const uint32_t moved = ((bits & 0x8000) << 16) | ((bits & 0x7FFF) << 13);
    const bool infinite_or_nan = (bits & 0x7C00) == 0x7C00;
    if (infinite_or_nan) return from_bits<float>(moved | 0x7F800000);
    return from_bits<float>(moved) * 0x1p112F;  // the two exponent biases differ by 112
}

/// A strided tensor of real numbers, indexed in row-major order. A complex tensor is viewed with
/// one more dimension, of size 2.
struct ElementView {
    const void* data = nullptr;
    DType dtype = DType::float32;
    int element_bytes = 0;
    int64_t count = 0;
    int dimensions = 0;  ///< 0 if it is contiguous
    int64_t shape[most_dimensions + 1] = {};
    int64_t strides[most_dimensions + 1] = {};

    WARPJUDGE_ANYWHERE bool is_floating() const { return dtype <= DType::float64; }

    WARPJUDGE_ANYWHERE int64_t position(int64_t index) const {
        if (dimensions == 0) return index;
        int64_t result = 0;
        for (int axis = dimensions - 1; axis >= 0; --axis) {
            result += index % shape[axis] * strides[axis];
            index /= shape[axis];
        }
        return result;
    }

    WARPJUDGE_ANYWHERE uint64_t bits(int64_t index) const {
        const int64_t at = position(index);
        switch (element_bytes) {
            case 1: return static_cast<const uint8_t*>(data)[at];
            case 2: return static_cast<const uint16_t*>(data)[at];
            case 4: return static_cast<const uint32_t*>(data)[at];
            default: return static_cast<const uint64_t*>(data)[at];
        }
    }

    WARPJUDGE_ANYWHERE double value(uint64_t bits) const {
        switch (dtype) {
            case DType::float16: return widen_float16(static_cast<uint32_t>(bits));
            case DType::bfloat16: return from_bits<float>(static_cast<uint32_t>(bits << 16));
            case DType::float32: return from_bits<float>(static_cast<uint32_t>(bits));
            case DType::float64: return from_bits<double>(bits);
            case DType::int8: return static_cast<int8_t>(bits);
            case DType::int16: return static_cast<int16_t>(bits);
            case DType::int32: return static_cast<int32_t>(bits);
            case DType::int64: return static_cast<double>(static_cast<int64_t>(bits));
            default: return static_cast<double>(bits);
        }
    }
};

struct Summary {
    uint64_t digest = 0;  ///< changes with any element
    int64_t not_finite = 0;
    int64_t fractional = 0;
    double sum_of_squares = 0;  ///< of the finite elements

    WARPJUDGE_ANYWHERE void merge(const Summary& other) {
        digest += other.digest;
        not_finite += other.not_finite;
        fractional += other.fractional;
        sum_of_squares += other.sum_of_squares;
    }
};

struct Summarize {
    using Result = Summary;
    ElementView tensor;

    WARPJUDGE_ANYWHERE int64_t count() const { return tensor.count; }

    WARPJUDGE_ANYWHERE void add(int64_t index, Summary& summary) const {
        const uint64_t bits = tensor.bits(index);
        summary.digest += mix(bits + mix(index + 1));
        const double value = tensor.value(bits);
        if (!is_finite(value)) {
            ++summary.not_finite;
            return;
        }
        summary.fractional += static_cast<int64_t>(value != trunc(value));
        summary.sum_of_squares += value * value;
    }
};

struct Difference {
    struct Element {
        int64_t index = -1;
        double actual = 0;
        double expected = 0;
        double allowed = 0;
        double share_of_allowed = -1;
    };

    int64_t wrong = 0;
    int64_t finite = 0;  ///< on both sides; the errors are over these
    double max_abs = 0;
    double sum_abs = 0;
    double max_rel = 0;
    double sum_rel = 0;
    Element worst;  ///< the first, among equals

    WARPJUDGE_ANYWHERE void merge(const Difference& other) {
        wrong += other.wrong;
        finite += other.finite;
        max_abs = larger(max_abs, other.max_abs);
        sum_abs += other.sum_abs;
        max_rel = larger(max_rel, other.max_rel);
        sum_rel += other.sum_rel;
        const double lead = other.worst.share_of_allowed - worst.share_of_allowed;
        if (lead > 0 || (lead == 0 && other.worst.index < worst.index)) worst = other.worst;
    }
};

/// Allows each floating element an error of `relative * |expected| + absolute`. Integers, NaN and
/// infinities must match exactly.
struct Differ {
    using Result = Difference;
    ElementView actual;
    ElementView expected;
    double relative = 0;
    double absolute = 0;

    WARPJUDGE_ANYWHERE int64_t count() const { return expected.count; }

    WARPJUDGE_ANYWHERE void add(int64_t index, Difference& difference) const {
        const uint64_t actual_bits = actual.bits(index);
        const uint64_t expected_bits = expected.bits(index);
        const double got = actual.value(actual_bits);
        const double wanted = expected.value(expected_bits);
        const double error = fabs(got - wanted);
        const bool tolerant = expected.is_floating() && is_finite(wanted);
        const double allowed = tolerant ? relative * fabs(wanted) + absolute : 0;
        const bool both_nan = got != got && wanted != wanted;
        const bool same =
            expected.is_floating() ? got == wanted || both_nan : actual_bits == expected_bits;
        const double ratio = same ? 0 : error / allowed;
        const double share = is_finite(ratio) ? ratio : DBL_MAX;

        Difference one{.wrong = share > 1 ? 1 : 0, .worst = {index, got, wanted, allowed, share}};
        if (is_finite(error)) {
            one.finite = 1;
            one.max_abs = one.sum_abs = error;
            one.max_rel = one.sum_rel = error / larger(fabs(wanted), 1e-12);
        }
        difference.merge(one);
    }
};

/// Copies floating elements, shrinking each by up to a quarter along a rising zigzag whose corners
/// the salt places. So zeros, signs, symmetry, order and the range survive, while no stored answer
/// can be reused or rescaled. It works on the bits, so every process derives the same contents.
template <class Bits>
struct Salt {
    const Bits* from;
    Bits* to;
    int64_t count;
    int mantissa_bits;
    uint64_t salt;

    WARPJUDGE_ANYWHERE void apply(int64_t index) const {
        const Bits bits = from[index];
        const uint64_t magnitude_mask = static_cast<Bits>(~Bits{0}) >> 1;
        const uint64_t magnitude = bits & magnitude_mask;
        const uint64_t binade = uint64_t{1} << mantissa_bits;
        const bool normal = magnitude >= binade && magnitude <= magnitude_mask - binade;
        to[index] = static_cast<Bits>(bits - (normal ? shrinkage(magnitude, binade / 2) : 0));
    }

    /// Interpolates between corners `span` apart, each below span / 2, so it never outruns its
    /// input.
    WARPJUDGE_ANYWHERE uint64_t shrinkage(uint64_t magnitude, uint64_t span) const {
        constexpr int height_bits = 12;
        const uint64_t past_corner = magnitude & (span - 1);
        const uint64_t corner = magnitude - past_corner;
        const uint64_t height = mix(corner ^ mix(salt)) >> (64 - height_bits);
        const uint64_t next_height = mix((corner + span) ^ mix(salt)) >> (64 - height_bits);
        return (height * (span - past_corner) + next_height * past_corner) >> (height_bits + 1);
    }
};

/// Calls `run` with the Salt for `bytes` of floating elements of type `dtype`.
template <class Run>
void with_salt(void* to, const void* from, size_t bytes, DType dtype, uint64_t salt, Run run) {
    const auto run_as = [&]<class Bits>(Bits, int mantissa_bits) {
        run(Salt<Bits>{static_cast<const Bits*>(from), static_cast<Bits*>(to),
                       static_cast<int64_t>(bytes / sizeof(Bits)), mantissa_bits, salt});
    };
    switch (dtype) {
        case DType::float16: return run_as(uint16_t{}, 10);
        case DType::bfloat16: return run_as(uint16_t{}, 7);
        case DType::float64:
        case DType::complex128: return run_as(uint64_t{}, 52);
        default: return run_as(uint32_t{}, 23);
    }
}

}  // namespace warpjudge
