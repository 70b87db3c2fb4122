#pragma once

#include <cstdint>

namespace warpjudge {

/// A kind of input that is derived from the problem's own. Masks, indices and sorted tensors are
/// the same in all of them.
enum class Family : uint8_t {
    own,
    signs,     ///< half of the elements change sign
    negative,  ///< all are negative
    rows,      ///< each row has its own scale
    near_one,  ///< so that long products do not vanish
    extreme,   ///< 128 times as large
    coarse,    ///< float32 values that bfloat16 holds exactly, for the low-bit probe
    trimmed,   ///< float32 values without their lowest 8 bits, for the same
};

}  // namespace warpjudge
