#include "records/episode.hpp"

#include <array>

namespace warpjudge {
namespace {

std::string status_in(const OrderedJson& verdict) {
    const auto status = verdict.find("status");
    return status != verdict.end() && status->is_string() ? status->get<std::string>() : "";
}

}  // namespace

std::string ToolResult::status() const {
    return status_in(verdict);
}

std::string Episode::outcome() const {
    if (ending) return ending->verdict.is_null() ? "no_kernel" : status_in(ending->verdict);
    return pause ? pause->cause : "in_progress";
}

TokenCounts Episode::tokens() const {
    TokenCounts sum;
    for (const EpisodeTurn& turn : turns) {
        const TokenCounts counts = turn.reply.tokens.value_or(TokenCounts{});
        sum.input += counts.input;
        sum.cached_input += counts.cached_input;
        sum.output += counts.output;
        sum.reasoning += counts.reasoning;
    }
    return sum;
}

double Episode::model_s() const {
    double sum_s = ending ? ending->cut_reply_s : 0;
    for (const EpisodeTurn& turn : turns) sum_s += turn.reply.elapsed_s;
    return sum_s;
}

double Episode::tool_s() const {
    double sum_s = 0;
    for (const EpisodeTurn& turn : turns) {
        for (const ToolResult& result : turn.results) sum_s += result.elapsed_s;
    }
    return sum_s;
}

std::string_view name_of(EndReason reason) {
    constexpr std::array names{"submitted",     "out_of_turns", "out_of_tool_calls",
                               "out_of_tokens", "out_of_time",  "context_full",
                               "model_refused", "bad_problem",  "rejudged"};
    return names.at(static_cast<size_t>(reason));
}

std::optional<std::string> kernel_of(const ToolCall& call) {
    const std::optional<OrderedJson> arguments = parse_shallow_json(call.arguments);
    if (!arguments) return std::nullopt;
    const auto code = arguments->find("kernel_code");
    if (code == arguments->end() || !code->is_string()) return std::nullopt;
    return code->get<std::string>();
}

}  // namespace warpjudge
