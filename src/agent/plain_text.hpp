#pragma once

// Episodes for a model without tools. What its reply asks for is recorded as a call, so budgets,
// scores and pages need no other case. The model reads that call's result in its next prompt.

#include "agent/budgets.hpp"

namespace warpjudge {

bool is_plain_text(const Opening& opening);

/// Profiles the kernel in the reply, or tunes one that has TUNE. If the reply only says DONE, it
/// submits the best so far.
std::optional<ToolCall> call_meant_by(const Reply& reply, const Episode& episode,
                                      const EpisodeBudgets& budgets);

struct TextHistory {
    std::vector<EpisodeTurn> turns;
    std::string prompt;
};

/// Without those calls, and with each one's result at the start of the prompt that follows it.
TextHistory as_text(std::span<const EpisodeTurn> turns, const std::string& prompt);

}  // namespace warpjudge
