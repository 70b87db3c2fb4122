#pragma once

#include <CLI/App.hpp>

#include "judge/check.hpp"

namespace warpjudge {

/// The two files, and the options that decide a verdict. Parsing `command` fills in `options`.
void add_check_options(CLI::App& command, CheckOptions& options);

}  // namespace warpjudge
