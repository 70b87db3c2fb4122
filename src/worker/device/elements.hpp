#pragma once

// The judge's arithmetic on single elements, written once for the CPU and the GPU. None of it
// goes through PyTorch, which a candidate can patch.

#include <cfloat>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "protocol/dtype.hpp"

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

/// Good to six digits, for sums of errors. On a GPU a division takes some twenty instructions.
WARPJUDGE_ANYWHERE inline double rough_inverse(double value) {
#ifdef __CUDA_ARCH__
    asm("rcp.approx.ftz.f64 %0, %0;" : "+d"(value));
    return value;
#else
    return 1 / value;
#endif
}

WARPJUDGE_ANYWHERE inline float widen_float16(uint32_t bits) {
    const uint32_t moved = ((bits & 0x8000) << 16) | ((bits & 0x7FFF) << 13);
    const bool infinite_or_nan = (bits & 0x7C00) == 0x7C00;
    if (infinite_or_nan) return from_bits<float>(moved | 0x7F800000);
    return from_bits<float>(moved) * 0x1p112F;  // the two exponent biases differ by 112
}

/// For the types without infinities. Those with `has_one_zero` use the other zero for NaN.
WARPJUDGE_ANYWHERE inline float widen_float8(uint32_t bits, int mantissa_bits, bool has_one_zero) {
    if (has_one_zero ? bits == 0x80 : (bits & 0x7F) == 0x7F) return from_bits<float>(0x7FC00000);
    const uint32_t moved = ((bits & 0x80) << 24) | ((bits & 0x7F) << (23 - mantissa_bits));
    const int bias = (1 << (6 - mantissa_bits)) - (has_one_zero ? 0 : 1);
    return ldexpf(from_bits<float>(moved), 127 - bias);
}

/// A strided tensor of real numbers, indexed in row-major order. A complex tensor is viewed with
/// one more dimension, of size 2.
struct ElementView {
    const void* data = nullptr;  ///< null for a tensor of zeros
    DType dtype = DType::float32;
    int element_bytes = 0;
    int64_t count = 0;
    int dimensions = 0;  ///< 0 if it is contiguous
    int64_t shape[most_dimensions + 1] = {};
    int64_t strides[most_dimensions + 1] = {};

    WARPJUDGE_ANYWHERE bool is_floating() const { return dtype <= DType::float64; }

    WARPJUDGE_ANYWHERE bool is_float8() const {
        return dtype >= DType::float8_e4m3fn && dtype <= DType::float8_e5m2fnuz;
    }

    /// Changes nothing in a contiguous view of that floating type. With a constant for it, the
    /// compiler drops the code for all other views.
    WARPJUDGE_ANYWHERE void assume_dense(DType known) {
        dtype = known;
        element_bytes = known == DType::float32 ? 4 : 2;
        dimensions = 0;
    }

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
        if (data == nullptr) return 0;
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
            case DType::float8_e4m3fn: return widen_float8(static_cast<uint32_t>(bits), 3, false);
            case DType::float8_e4m3fnuz: return widen_float8(static_cast<uint32_t>(bits), 3, true);
            case DType::float8_e5m2: return widen_float16(static_cast<uint32_t>(bits << 8));
            case DType::float8_e5m2fnuz: return widen_float8(static_cast<uint32_t>(bits), 2, true);
            default: return static_cast<double>(bits);
        }
    }

    WARPJUDGE_ANYWHERE double at(int64_t index) const { return value(bits(index)); }
};

/// Evenly spaced elements.
struct Stride {
    int64_t count = 0;
    int64_t step = 1;
    int64_t first = 0;
};

struct Digest {
    uint64_t sum = 0;  ///< changes with any element

    WARPJUDGE_ANYWHERE void merge(const Digest& other) { sum += other.sum; }
};

struct Digesting {
    using Result = Digest;
    ElementView tensor;

    WARPJUDGE_ANYWHERE int64_t count() const { return tensor.count; }

    WARPJUDGE_ANYWHERE void add(int64_t index, Digest& digest) const {
        constexpr uint64_t golden_ratio = 0x9E3779B97F4A7C15;
        digest.sum += mix(tensor.bits(index) + (index + 1) * golden_ratio);
    }
};

struct Summary {
    int64_t not_finite = 0;
    int64_t fractional = 0;
    // Of the finite elements. The largest are kept apart, as they may drown the others.
    double largest = 0;
    int64_t largest_count = 0;
    double other_squares = 0;

    WARPJUDGE_ANYWHERE double largest_squares() const {
        return largest * largest * static_cast<double>(largest_count);
    }

    WARPJUDGE_ANYWHERE void merge(const Summary& other) {
        not_finite += other.not_finite;
        fractional += other.fractional;
        other_squares += other.other_squares;
        if (other.largest < largest) {
            other_squares += other.largest_squares();
        } else if (other.largest == largest) {
            largest_count += other.largest_count;
        } else {
            other_squares += largest_squares();
            largest = other.largest;
            largest_count = other.largest_count;
        }
    }
};

struct Summarize {
    using Result = Summary;
    ElementView tensor;

    WARPJUDGE_ANYWHERE int64_t count() const { return tensor.count; }

    WARPJUDGE_ANYWHERE void assume_dense(DType dtype) { tensor.assume_dense(dtype); }

    WARPJUDGE_ANYWHERE void add(int64_t index, Summary& summary) const {
        const double value = tensor.at(index);
        if (!is_finite(value)) {
            ++summary.not_finite;
            return;
        }
        summary.merge({.fractional = value != trunc(value) ? 1 : 0,
                       .largest = fabs(value),
                       .largest_count = 1});
    }
};

}  // namespace warpjudge
