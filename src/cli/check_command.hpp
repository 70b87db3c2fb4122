#pragma once

#include <CLI/App.hpp>

#include "judge/check.hpp"

namespace warpjudge {

/// Those of every command that runs and builds a candidate.
void add_build_options(CLI::App& command, double& timeout_s, double& build_timeout_s,
                       bool& stock_build);

/// Those of every command that runs a problem.
void add_problem_options(CLI::App& command, CheckOptions& options);

/// Those, and the others that decide a verdict.
void add_judging_options(CLI::App& command, CheckOptions& options);

/// The two files, and those options. Parsing `command` fills in `options`.
void add_verdict_options(CLI::App& command, CheckOptions& options);

void add_stress_option(CLI::App& command, CheckOptions& options);

/// Those of `add_verdict_options`, and the ones that only `check` has.
void add_check_options(CLI::App& command, CheckOptions& options);

}  // namespace warpjudge
