#pragma once

// When a search stops, and how a round shares what is left. Both follow from the record alone.

#include "agent/budgets.hpp"
#include "store/search_record.hpp"

namespace warpjudge {

struct SearchShape {
    size_t population = 1;  ///< attempts in a round
    size_t attempt_turns = 4;
};

/// Enough for four whole rounds.
size_t default_turns(const SearchShape& shape);

/// As many for each turn as an episode has by default.
size_t default_tool_calls(size_t turns);

/// Every attempt must be done.
std::optional<SearchEnd> reason_to_stop(const SearchRecord& record, const EpisodeBudgets& budgets);

/// At least one attempt, and fewer than the population if the budgets are nearly spent.
std::vector<SearchNode> plan_round(const SearchRecord& record, const SearchShape& shape,
                                   const EpisodeBudgets& budgets);

/// Whether a profile's verdict leaves nothing to gain, on any workload.
bool is_at_floor(const Verdict& verdict);

}  // namespace warpjudge
