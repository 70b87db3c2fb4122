#pragma once

#include <array>

#include "protocol/messages.hpp"

namespace warpjudge {

/// The problem's file with other constants, for `--stress`.
struct OtherSizes {
    std::string tier;
    std::string changes;  ///< "ROWS = 1023, COLS = 77"
    Source source;        ///< with every line where it was
};

inline constexpr std::array stress_tiers{"awkward", "larger"};

/// Empty unless constants shape its inputs. Those of one tier are alternatives, from the boldest to
/// the safest, since the reference may not run at a bold one.
std::vector<OtherSizes> other_sizes_of(const Source& problem);

}  // namespace warpjudge
