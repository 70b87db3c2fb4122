#pragma once

// No tolerance tells float32 arithmetic from float16's, whose errors fit within any bound that
// honest sums need. But a change in the inputs' lowest bits, which a narrower type rounds away,
// must move the output as it moves the reference's.

#include <vector>

#include "worker/comparison.hpp"

namespace warpjudge {

/// The same elements of one output, without those bits in the input and with them.
struct Response {
    std::vector<double> coarse;
    std::vector<double> fine;
};

/// `exact` is the float64 reference's response, or the reference's own again. Only elements where
/// those two agree count, so a reference that is noisy or narrow itself proves nothing.
LowBits weigh_low_bits(const Response& candidate, const Response& reference, const Response& exact);

}  // namespace warpjudge
