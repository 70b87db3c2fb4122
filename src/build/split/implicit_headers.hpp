#pragma once

// Which headers each half gets. `load_inline` gives every CUDA source <torch/types.h>, and through
// it much of CUDA's and the standard library's. A half is given those of them that its words call
// for, and never one that the stock build lacks.

#include "build/split/tokens.hpp"

namespace warpjudge {

std::string host_preamble(const Words& words);
std::string device_preamble(const Words& words);

/// Whether only nvcc can compile it.
bool is_device_header(std::string_view header);

/// Whether device code that mentions `words` can do without it.
bool is_host_header(std::string_view header, const Words& words);

}  // namespace warpjudge
