#include "agent/budgets.hpp"

#include <algorithm>

#include "agent/tools.hpp"

namespace warpjudge {
namespace {

constexpr size_t usual_bytes_per_token = 4;

size_t bytes_of(const Reply& reply) {
    size_t bytes = reply.text.size() + reply.reasoning.size();
    for (const ToolCall& call : reply.calls) bytes += call.arguments.size();
    return bytes;
}

Spending spending_before_last_turn(const Episode& episode) {
    const std::span turns(episode.turns);
    return spending_in(episode.opening, turns.first(turns.size() - (turns.empty() ? 0 : 1)));
}

}  // namespace

Spending spending_in(const Opening& opening, std::span<const EpisodeTurn> turns) {
    Spending spent;
    size_t history_bytes = opening.system_prompt.size();
    for (const EpisodeTurn& turn : turns) {
        const Reply& reply = turn.reply;
        history_bytes += turn.prompt.size() + bytes_of(reply);
        for (size_t i = 0; i < turn.results.size(); ++i) {
            if (is_judges_fault(turn.results[i])) continue;
            spent.tool_calls += reply.calls[i].name == submit_tool_name ? 0 : 1;
            spent.time_s += turn.results[i].elapsed_s;
        }
        if (std::ranges::none_of(turn.results, is_judges_fault)) {
            ++spent.turns;
            spent.time_s += reply.elapsed_s;
            spent.tokens += reply.tokens
                                ? reply.tokens->total()
                                : static_cast<int64_t>(history_bytes / usual_bytes_per_token);
        }
        for (const ToolResult& result : turn.results) history_bytes += result.output.size();
    }
    return spent;
}

std::optional<EndReason> spent_budget(const Episode& episode, const EpisodeBudgets& budgets) {
    const Spending spent = spending_in(episode.opening, episode.turns);
    const Spending before = spending_before_last_turn(episode);
    if (budgets.time_s && spent.time_s >= *budgets.time_s) return EndReason::out_of_time;
    if (budgets.tokens && spent.tokens >= *budgets.tokens) return EndReason::out_of_tokens;
    if (spent.turns >= budgets.turns) return EndReason::out_of_turns;
    if (before.tool_calls >= budgets.tool_calls && spent.turns > before.turns)
        return EndReason::out_of_tool_calls;
    return std::nullopt;
}

size_t turns_left(const Episode& episode, const EpisodeBudgets& budgets) {
    const Spending spent = spending_in(episode.opening, episode.turns);
    const Spending before = spending_before_last_turn(episode);
    if (spent.tool_calls >= budgets.tool_calls) return 1;
    double left = static_cast<double>(budgets.turns) - static_cast<double>(spent.turns);
    const auto limit_by = [&](auto budget, auto now, auto earlier) {
        if (budget && now > earlier)
            left = std::min(
                left, static_cast<double>(*budget - now) / static_cast<double>(now - earlier));
    };
    limit_by(budgets.tokens, spent.tokens, before.tokens);
    limit_by(budgets.time_s, spent.time_s, before.time_s);
    return static_cast<size_t>(std::max(left, 1.0));
}

}  // namespace warpjudge
