#include "search/rounds.hpp"

#include "search/parents.hpp"

namespace warpjudge {
namespace {

constexpr size_t default_rounds = 4;
constexpr size_t default_calls_in_a_turn = 3;
constexpr double least_speed_of_light_at_floor = 0.87;  // a profile allows 1.15 times the floor

bool was_all_refused(const SearchRecord& record) {
    return std::ranges::all_of(record.attempts, [&](const SearchNode& node) {
        return node.round < record.attempts.back().round || node.reason == EndReason::model_refused;
    });
}

}  // namespace

size_t default_turns(const SearchShape& shape) {
    return default_rounds * shape.population * shape.attempt_turns;
}

size_t default_tool_calls(size_t turns) {
    return default_calls_in_a_turn * std::min(turns, SIZE_MAX / default_calls_in_a_turn);
}

std::optional<SearchEnd> reason_to_stop(const SearchRecord& record, const EpisodeBudgets& budgets) {
    const std::vector<size_t> ranking = record.ranking();
    if (!ranking.empty() && record.attempts[ranking.front()].kernel->at_floor)
        return SearchEnd::at_floor;
    const SearchCost spent = record.cost();
    if (budgets.time_s && spent.time_s >= *budgets.time_s) return SearchEnd::out_of_time;
    if (budgets.tokens && spent.tokens >= *budgets.tokens) return SearchEnd::out_of_tokens;
    if (spent.turns >= budgets.turns) return SearchEnd::out_of_turns;
    // With none at all, attempts can still submit.
    if (budgets.tool_calls > 0 && spent.tool_calls >= budgets.tool_calls)
        return SearchEnd::out_of_tool_calls;
    if (was_all_refused(record)) return SearchEnd::model_refused;
    return std::nullopt;
}

std::vector<SearchNode> plan_round(const SearchRecord& record, const SearchShape& shape,
                                   const EpisodeBudgets& budgets) {
    const SearchCost spent = record.cost();
    size_t turns = budgets.turns - spent.turns;
    const size_t tool_calls = budgets.tool_calls - std::min(budgets.tool_calls, spent.tool_calls);
    size_t count = std::min(shape.population, (turns - 1) / shape.attempt_turns + 1);
    if (tool_calls > 0) count = std::min(count, tool_calls);
    // An attempt's last reply may pass its tokens, so a small rest is not split into smaller ones.
    if (budgets.tokens && spent.tokens > 0) {
        const size_t affordable = static_cast<size_t>(*budgets.tokens - spent.tokens) /
                                  (spent.tokens / (record.attempts.size() - 1) + 1);
        count = std::clamp<size_t>(affordable, 1, count);
    }
    Allowance allowance{.tool_calls = tool_calls / count};
    if (budgets.tokens) {
        allowance.tokens =
            std::max<int64_t>((*budgets.tokens - spent.tokens) / static_cast<int64_t>(count), 1);
    }
    if (budgets.time_s) allowance.time_s = *budgets.time_s - spent.time_s;
    std::vector<SearchNode> round;
    for (const size_t parent : choose_parents(record, count)) {
        allowance.turns = std::min(shape.attempt_turns, turns);
        turns -= allowance.turns;
        round.push_back({record.attempts.back().round + 1, parent, allowance});
    }
    return round;
}

bool is_at_floor(const Verdict& verdict) {
    if (!verdict.is_accepted() || !verdict.has_profile() ||
        !Field(*verdict.profile, "profile")["at_floor"].flag())
        return false;
    // The profile is of one workload.
    const auto is_timed = [](const WorkloadResult& one) { return one.timing.has_value(); };
    return std::ranges::count_if(verdict.workloads, is_timed) < 2 ||
           std::ranges::all_of(verdict.workloads, [](const WorkloadResult& one) {
               return !one.timing || one.timing->speed_of_light >= least_speed_of_light_at_floor;
           });
}

}  // namespace warpjudge
