#pragma once

#include <cstdint>

#include "base/files.hpp"

namespace warpjudge {

/// Where a service keeps its jobs: the folder that was asked for, or else one that is named after
/// its address. On port 0 there is none by default, since no client would find the service again.
std::optional<fs::path> state_folder(const std::optional<std::string>& asked,
                                     const std::string& host, uint16_t port);

}  // namespace warpjudge
