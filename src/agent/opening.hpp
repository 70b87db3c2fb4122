#pragma once

// From an episode's options to its record's first line.

#include "agent/episode_loop.hpp"

namespace warpjudge {

/// As the model sees it in messages.
constexpr const char* previous_kernel_name = "previous_kernel.py";

/// As much of the opening as the options alone decide: all but the hardware, the system prompt
/// and a backend that was left to the device. The problem and the baselines are read into the
/// options, so that no later edit changes anything. Throws Rejection for options that make no
/// sense.
Opening draft_opening(EpisodeOptions& options);

/// Fills in the rest, and settles the options' device. Throws Rejection if there is no such device,
/// or the backend cannot run on it.
void complete_opening(Opening& opening, EpisodeOptions& options, EpisodeServices& services,
                      Progress& progress);

/// Throws Rejection unless the problem is fit, or is unfit on any machine.
Verdict audit_problem(const CheckOptions& check, EpisodeServices& services, Progress& progress);

ToolRequest request_for_kernel(const CheckOptions& check, const std::string& code);

/// Words that follow "an episode", unless both describe the same one. The server's address and the
/// machine may have changed.
std::optional<std::string> difference_between(const Opening& recorded, const Opening& wanted);

}  // namespace warpjudge
