#pragma once

#include <CLI/App.hpp>

#include "judge/compile.hpp"

namespace warpjudge {

/// The file, and the options that decide its builds. Parsing `command` fills in `options`.
void add_compile_options(CLI::App& command, CompileOptions& options);

}  // namespace warpjudge
