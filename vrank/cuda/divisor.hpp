#pragma once

#include <bit>
#include <cstdint>

namespace vrank::cuda {

// Division by a constant as a multiplication and a shift. Exact for both operands below 2^31.
struct Divisor {
    uint32_t multiplier;
    uint32_t shift;

    explicit Divisor(uint32_t value) : shift(31 + std::bit_width(value - 1)) {
        multiplier = static_cast<uint32_t>(((uint64_t{1} << shift) + value - 1) / value);
    }

    constexpr uint32_t divide(uint32_t dividend) const {
        return static_cast<uint32_t>(uint64_t{dividend} * multiplier >> shift);
    }
};

}  // namespace vrank::cuda
