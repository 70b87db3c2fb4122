#include "agent/plain_text.hpp"

#include "agent/kernels.hpp"
#include "agent/tools.hpp"

namespace warpjudge {
namespace {

constexpr const char* text_call_id = "from_text";

ToolCall text_call(std::string_view tool, const std::string& code) {
    return {text_call_id, std::string(tool), dump(Json{{"kernel_code", code}})};
}

/// In its last line, with or without emphasis and a full stop.
bool says_done(const std::string& text) {
    const std::string whole = trim(text);
    std::string line = whole.substr(whole.rfind('\n') + 1);
    std::erase_if(line,
                  [](char c) { return std::string_view("*_`.! ").find(c) != std::string::npos; });
    return lower_case(line) == "done";
}

}  // namespace

bool is_plain_text(const Opening& opening) {
    return opening.settings.is_object() && opening.settings.value("plain_text", false);
}

std::optional<ToolCall> call_meant_by(const Reply& reply, const Episode& episode,
                                      const EpisodeBudgets& budgets) {
    if (reply.end != ReplyEnd::complete || !reply.calls.empty()) return std::nullopt;
    if (const auto code = kernel_in_text(reply.text, episode.opening.problem)) {
        // The episode is about to end, and then judges it beside the earlier ones.
        if (spending_in(episode.opening, episode.turns).tool_calls >= budgets.tool_calls)
            return std::nullopt;
        const bool has_tune = contains("\n" + *code, "\nTUNE =");
        return text_call(has_tune ? tune_tool_name : profile_tool_name, *code);
    }
    const std::optional<SeenKernel> best = best_kernel(episode);
    if (!best || !says_done(reply.text)) return std::nullopt;
    return text_call(submit_tool_name, best->code);
}

TextHistory as_text(std::span<const EpisodeTurn> turns, const std::string& prompt) {
    TextHistory history;
    for (EpisodeTurn turn : turns) {
        add_paragraph(history.prompt, turn.prompt);
        turn.prompt = std::exchange(history.prompt, "");
        if (!turn.results.empty() && turn.reply.calls.front().id == text_call_id) {
            history.prompt = turn.results.front().output;
            turn.results.clear();
            turn.reply.calls.clear();
        }
        history.turns.push_back(std::move(turn));
    }
    add_paragraph(history.prompt, prompt);
    return history;
}

}  // namespace warpjudge
