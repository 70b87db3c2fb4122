#pragma once

// From an episode's options to its record's first line.

#include "agent/episode_loop.hpp"

namespace warpjudge {

/// As much of the opening as the options alone decide: all but the hardware, the system prompt
/// and a backend that was left to the device. Throws Rejection for options that make no sense.
Opening draft_opening(const EpisodeOptions& options, const Source& problem);

/// Fills in the rest. Throws Rejection if the backend cannot run on this device.
void complete_opening(Opening& opening, const Survey& survey, const CheckOptions& check);

/// Words that follow "an episode", unless both describe the same one. The server's address and the
/// machine may have changed.
std::optional<std::string> difference_between(const Opening& recorded, const Opening& wanted);

}  // namespace warpjudge
