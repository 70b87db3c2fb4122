#pragma once

// A verdict's parts as a model reads them. They stay short however many workloads there are.

#include "display/terminal.hpp"
#include "verdict/verdict.hpp"

namespace warpjudge {

/// Plain, and too wide to break a sentence.
inline constexpr Terminal model_screen{.columns = 400};

/// Errors and warnings that a change to the kernel could mend, and only a few of each kind.
std::vector<Finding> as_told_to_model(const std::vector<Finding>& findings);

std::string findings_for_model(const std::vector<Finding>& findings);

/// Of many workloads, only the slowest get a row.
std::string figures_for_model(const Verdict& verdict);

/// The mean over workloads and the baselines' speedups, which a profile leaves out.
std::string standing_for_model(const Verdict& verdict);

}  // namespace warpjudge
