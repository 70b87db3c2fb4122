#include "dataset/conversations.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "agent/plain_text.hpp"
#include "agent/tools.hpp"
#include "base/text.hpp"
#include "dataset/table_file.hpp"
#include "scores/run.hpp"

namespace warpjudge::dataset {
namespace {

OrderedJson conversation_columns() {
    return {{"messages", OrderedJson::array({"json"})},
            {"tools", OrderedJson::array({"json"})},
            {"kernel", "string"},
            {"outcome", "string"},
            {"reason", "string"},
            {"speedup", "float64"},
            {"least_speedup", "float64"},
            {"verdict", "string"},
            {"model", "string"},
            {"problem", "string"},
            {"level", "int64"},
            {"variant", "string"},
            {"problem_id", "int64"},
            {"sample", "int64"},
            {"backend", "string"},
            {"hardware", "string"},
            {"record", "string"},
            {"format", "int64"}};
}

/// Templates need an object. The model's own history has an empty one for malformed arguments too.
OrderedJson call_message(const ToolCall& call) {
    const std::optional<OrderedJson> parsed = parse_shallow_json(call.arguments);
    const OrderedJson function{
        {"name", call.name},
        {"arguments", parsed && parsed->is_object() ? *parsed : OrderedJson::object()}};
    return {{"id", call.id}, {"type", "function"}, {"function", function}};
}

OrderedJson offered_tools(const Opening& opening) {
    OrderedJson tools = OrderedJson::array();
    if (is_plain_text(opening)) return tools;
    for (const Tool& tool : all_tools()) {
        if (std::ranges::count(opening.tools, tool.name) == 0) continue;
        const OrderedJson function{{"name", tool.name},
                                   {"description", tool.description},
                                   {"parameters", parameters_of(tool)}};
        tools.push_back({{"type", "function"}, {"function", function}});
    }
    return tools;
}

std::optional<double> least_speedup_of(const EpisodeSummary& summary) {
    if (!summary.interval || summary.earns_no_speedup) return std::nullopt;
    return summary.interval->low;
}

/// Words that follow "3 episodes", if the filter does not take this one.
std::optional<std::string> reason_to_leave_out(const Record& record, const EpisodeSummary& summary,
                                               const EpisodeFilter& filter) {
    if (record.kind == Record::Kind::trajectory) return "with another judge's verdict";
    if (!summary.is_done()) return "without an ending";
    if (summary.standing == Standing::unfit) return "on an unfit problem";
    if (record.episode.turns.empty()) return "without a conversation";
    if (!filter.outcomes.contains(any_outcome) && !filter.outcomes.contains(summary.outcome))
        return "with the outcome " + summary.outcome;
    if (filter.min_speedup && least_speedup_of(summary) < filter.min_speedup)
        return fmt::format("without a sure speedup of {:g}", *filter.min_speedup);
    return std::nullopt;
}

/// In the form that chat templates take, whichever API the episode went through.
OrderedJson messages_in(const Episode& episode) {
    OrderedJson messages = OrderedJson::array();
    const auto say = [&](const char* role, const std::string& text) {
        if (!text.empty()) messages.push_back({{"role", role}, {"content", text}});
    };
    say("system", episode.opening.system_prompt);
    // A model without tools made none of the recorded calls, and read their results as prompts.
    const TextHistory history = as_text(episode.turns, "");
    for (const EpisodeTurn& turn : history.turns) {
        say("user", turn.prompt);
        const Reply& reply = turn.reply;
        OrderedJson message{{"role", "assistant"}, {"content", reply.text}};
        if (!reply.reasoning.empty()) message["reasoning_content"] = reply.reasoning;
        // A call after the submission has no result, and is left out.
        for (size_t i = 0; i < turn.results.size(); ++i)
            message["tool_calls"].push_back(call_message(reply.calls.at(i)));
        messages.push_back(std::move(message));
        for (size_t i = 0; i < turn.results.size(); ++i) {
            messages.push_back({{"role", "tool"},
                                {"tool_call_id", reply.calls[i].id},
                                {"name", reply.calls[i].name},
                                {"content", turn.results[i].output}});
        }
    }
    return messages;
}

OrderedJson conversation_row(const Episode& episode, const EpisodeSummary& summary) {
    const Opening& opening = episode.opening;
    const Ending& ending = episode.ending.value();
    // The verdict is text, since a loader would make a column of each field and fail on the next.
    return {
        {"messages", messages_in(episode)},
        {"tools", offered_tools(opening)},
        {"kernel", ending.kernel},
        {"outcome", summary.outcome},
        {"reason", name_of(ending.reason)},
        {"speedup", summary.speedup},
        {"least_speedup", least_speedup_of(summary)},
        {"verdict", ending.verdict ? OrderedJson(to_json_text(*ending.verdict)) : OrderedJson()},
        {"model", summary.model},
        {"problem", summary.problem},
        {"level", summary.level},
        {"variant", summary.variant},
        {"problem_id", summary.problem_id},
        {"sample", summary.sample},
        {"backend", opening.backend},
        {"hardware", opening.hardware},
        {"record", summary.record},
        {"format", row_format}};
}

/// Empty, with a note, if it cannot be read; and without one if nothing is written in it yet.
std::optional<Record> record_or_note(const fs::path& file, std::vector<std::string>& notes) {
    try {
        // Opening a FIFO would never end.
        if (!fs::is_regular_file(file)) throw std::runtime_error("it is not a file");
        return read_record(file);
    } catch (const UnreadableRecord& error) {
        notes.emplace_back(error.what());
    } catch (const std::runtime_error& error) {
        notes.push_back(fmt::format("{} cannot be read: {}.", file.string(), error.what()));
    }
    return std::nullopt;
}

}  // namespace

std::vector<std::string> outcome_names() {
    std::vector<std::string> names;
    for (size_t i = 0; i < names_of(Status()).size(); ++i) {
        if (!is_unscored(static_cast<Status>(i))) names.emplace_back(names_of(Status())[i]);
    }
    names.insert(names.end(), {"no_kernel", any_outcome});
    return names;
}

size_t write_conversations(const fs::path& source, const EpisodeFilter& filter, const fs::path& out,
                           std::vector<std::string>& notes) {
    if (std::error_code absent; !fs::exists(source, absent))
        refuse(fmt::format("There is no {}.", source.string()), "Name a run's folder.");
    const RunFiles files = find_records(source);
    notes.insert(notes.end(), files.skipped.begin(), files.skipped.end());
    TableFile table(out, conversation_columns());
    std::map<std::string, size_t> left_out;
    for (const fs::path& name : files.records) {
        const std::optional<Record> record = record_or_note(files.folder / name, notes);
        if (!record) continue;
        const EpisodeSummary summary = summarize(*record, name);
        if (const auto reason = reason_to_leave_out(*record, summary, filter)) {
            ++left_out[*reason];
        } else {
            table.add(conversation_row(record->episode, summary));
        }
    }
    for (const auto& [reason, count] : left_out)
        notes.push_back(fmt::format("Left out: {} {}.", count_of(count, "episode"), reason));
    if (table.rows() == 0) {
        refuse(trim(fmt::format("{} has no episode to write.\n{}", source.string(),
                                fmt::join(notes, "\n"))),
               "Name the folder of `optimize` or `sweep`, and see --outcome and --min-speedup.");
    }
    table.publish();
    return table.rows();
}

}  // namespace warpjudge::dataset
