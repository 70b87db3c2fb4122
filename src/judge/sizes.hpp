#pragma once

#include <string>
#include <vector>

#include "worker/protocol.hpp"

namespace warpjudge {

/// A problem with other size constants.
struct Resized {
    std::string tier;     ///< "awkward" or "larger"
    std::string changes;  ///< "ROWS = 1023, COLS = 77"
    std::string text;     ///< with every line where it was
};

/// Up to three alternatives for "awkward", then up to three for "larger", each tier from boldest to
/// safest. The reference may not run at a bold one. Empty if no constant shapes the inputs. Any
/// thread may call it. Throws ScriptFailed if the problem is not Python, or Python does not answer.
std::vector<Resized> stress_sizes(const Source& problem);

}  // namespace warpjudge
