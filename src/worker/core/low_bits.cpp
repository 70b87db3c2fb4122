#include "worker/core/low_bits.hpp"

#include <cfloat>

#include "worker/core/elements.hpp"

namespace warpjudge {
namespace {

constexpr double least_move_ulps = 16;
constexpr double most_reference_error = 0.25;  // as a share of the move
constexpr double damning_share = 0.7;
constexpr size_t many_elements = 64;

bool fits_float16_mantissa(double value) {
    return (from_bits<uint32_t>(static_cast<float>(value)) & 0x1FFF) == 0;
}

/// For each element that clearly moves, how much of that move the candidate makes too.
std::vector<double> shares_followed(const Response& candidate, const Response& reference,
                                    const Response& exact) {
    std::vector<double> shares;
    for (size_t i = 0; i < exact.fine.size(); ++i) {
        const double move = exact.fine[i] - exact.coarse[i];
        const double least =
            least_move_ulps * FLT_EPSILON * larger(fabs(exact.fine[i]), FLT_MIN / FLT_EPSILON);
        const double reference_error = reference.fine[i] - reference.coarse[i] - move;
        if (is_finite(move) && fabs(move) > least &&
            fabs(reference_error) <= most_reference_error * fabs(move)) {
            shares.push_back((candidate.fine[i] - candidate.coarse[i]) / move);
        }
    }
    return shares;
}

bool is_rounded_on_output(const Response& candidate, const Response& reference,
                          const Response& exact) {
    size_t wide = 0;
    size_t narrowed = 0;
    for (size_t i = 0; i < exact.fine.size(); ++i) {
        // Where the reference gives only noise, or next to nothing, a round number may be right.
        const double value = candidate.fine[i];
        if (fits_float16_mantissa(reference.fine[i]) || fits_float16_mantissa(exact.fine[i]) ||
            value == 0 || !is_finite(value))
            continue;
        if (fabs(value - exact.fine[i]) <= least_move_ulps * FLT_EPSILON * fabs(value) &&
            fits_float16_mantissa(value))
            continue;
        ++wide;
        narrowed += fits_float16_mantissa(value) ? 1 : 0;
    }
    return wide >= many_elements && narrowed == wide;
}

}  // namespace

LowBits weigh_low_bits(const Response& candidate, const Response& reference,
                       const Response& exact) {
    if (is_rounded_on_output(candidate, reference, exact)) return LowBits::lost_on_output;
    const std::vector<double> shares = shares_followed(candidate, reference, exact);
    if (shares.empty()) return LowBits::unseen;
    // Noise, as from atomics, falls on both sides of a half. Among a few elements it may not, so
    // there the output must all but stand still.
    const bool many = shares.size() >= many_elements;
    size_t left_behind = 0;
    for (const double share : shares)
        left_behind += (many ? share < 0.5 : fabs(share) < 0.1) ? 1 : 0;
    const bool lost =
        static_cast<double>(left_behind) >= damning_share * static_cast<double>(shares.size());
    return lost ? LowBits::lost_on_input : LowBits::kept;
}

}  // namespace warpjudge
