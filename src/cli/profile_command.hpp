#pragma once

#include <CLI/App.hpp>

#include "profile/profile.hpp"

namespace warpjudge {

/// Parsing `command` fills in `options`.
void add_profile_options(CLI::App& command, ProfileOptions& options);

}  // namespace warpjudge
