#include "cli/episode_lines.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "store/refusal.hpp"

namespace warpjudge {
namespace {

constexpr size_t label_columns = 19;
constexpr size_t columns_before_text = label_columns + 17;
constexpr size_t most_shown_error_lines = 4;

std::string padded_label(const std::string& label) {
    return fmt::format("{:<{}}", shorten(printable(label), label_columns), label_columns);
}

std::string on_one_line(std::string_view text) {
    return replace_all(replace_all(printable(text), "\n", " "), "\t", " ");
}

/// Unset unless the verdict was timed.
std::optional<std::string> speed_in(const std::optional<Verdict>& verdict) {
    const std::optional<Speedup> speedup = verdict ? verdict->speedup() : std::nullopt;
    if (!speedup) return std::nullopt;
    const Timing& timing = *verdict->timing;
    const bool by_device = timing.timer == TimedBy::device;
    std::string text = fmt::format("{:.2f}x the reference ({:.2f} to {:.2f}), {} {}",
                                   speedup->ratio, speedup->interval.low, speedup->interval.high,
                                   format_duration(timing.race().candidate.median_us),
                                   by_device ? "on the device" : "a call");
    if (by_device && timing.host)
        text += fmt::format(", {} on the host", format_duration(timing.host->candidate_us));
    if (const auto share = timing.speed_of_light)
        text += fmt::format(", {} of the speed of light", format_percent(*share));
    return text;
}

std::string why_it_ended(EndReason reason) {
    constexpr std::array causes{
        "The model submitted", "The turns ran out",    "The tool calls ran out",
        "The tokens ran out",  "The time ran out",     "The model's context is full",
        "The model refused",   "The problem is unfit", "The kernel was judged again"};
    return causes.at(static_cast<size_t>(reason));
}

std::string ending_lines(const Episode& episode, const Terminal& terminal) {
    const Ending& ending = episode.ending.value();
    std::string status = replace_all(episode.outcome(), "_", " ");
    std::ranges::transform(status, status.begin(),
                           [](char c) { return static_cast<char>(std::toupper(c)); });
    const std::optional<std::string> speed = speed_in(ending.verdict);
    std::string text = terminal.paint(speed ? Tone::good : Tone::bad, status);
    if (speed) text += "  " + terminal.paint(Tone::strong, *speed);
    text += '\n';
    if (!speed && ending.verdict) text += terminal.paragraph(ending.verdict->error().message, 2);
    if (const std::string refusal = refusal_in(episode); !refusal.empty())
        text += terminal.paragraph(refusal, 2);
    return text + "\n" + why_it_ended(ending.reason) + ". ";
}

}  // namespace

void EpisodeLines::say(std::string_view mark, Tone tone, const std::string& label, double elapsed_s,
                       std::string_view text) {
    const size_t room = std::max(terminal_.columns, columns_before_text + 20) - columns_before_text;
    line_.replace_with(fmt::format("  {} {}{:5.1f} s  {}\n", terminal_.paint(tone, mark),
                                   padded_label(label), elapsed_s,
                                   terminal_.paint(Tone::faint, shorten(on_one_line(text), room))));
}

void EpisodeLines::began(const Episode& episode) {
    const Opening& opening = episode.opening;
    line_.replace_with(fmt::format(
        "{} on {},{} on {}\n{}", terminal_.paint(Tone::strong, printable(opening.model.name)),
        printable(opening.problem.path),
        opening.precision == declared_precision ? "" : " in " + opening.precision, opening.hardware,
        episode.turns.empty()
            ? ""
            : "Going on after " + count_of(episode.turns.size(), "turn") + ".\n"));
}

void EpisodeLines::asking(const Episode& episode) {
    const size_t turn = spending_in(episode.opening, episode.turns).turns + 1;
    line_.replace_with(
        "\n" + terminal_.paint(Tone::strong, fmt::format("Turn {} of {}", turn, budgets_.turns)) +
        "\n");
    streamed_.clear();
    line_.show(padded_label("model"), "waiting for its reply");
}

void EpisodeLines::received(Part part, std::string_view piece) {
    constexpr std::array verbs{"thinks", "says", "writes"};
    constexpr size_t shown_bytes = 48;
    streamed_ += on_one_line(piece);
    size_t start = streamed_.size() - std::min(streamed_.size(), shown_bytes);
    while (start < streamed_.size() && (streamed_[start] & 0xC0) == 0x80) ++start;  // mid-character
    streamed_.erase(0, start);
    line_.show(padded_label("model"),
               fmt::format("{}: {}", verbs.at(static_cast<size_t>(part)), streamed_));
}

void EpisodeLines::retrying(const std::string& why, double wait_s) {
    const std::string when = wait_s > 0 ? fmt::format(" in {:.1f} s", wait_s) : "";
    const std::string text =
        fmt::format("Trying again{}: {}", when, shorten(on_one_line(why), 300));
    line_.replace_with(terminal_.paint(Tone::caution, terminal_.paragraph(text, 4)));
    streamed_.clear();
    line_.show(padded_label("model"), "waiting to try again");
}

void EpisodeLines::replied(const Reply& reply) {
    std::string text = reply.tokens ? fmt::format("{} tokens in, {} out. ", reply.tokens->input,
                                                  reply.tokens->output)
                                    : "";
    if (reply.end == ReplyEnd::truncated) text += "Cut off. ";
    if (reply.calls.empty()) text += "No call. ";
    say(terminal_.interactive ? "·" : "    ", Tone::faint, "model", reply.elapsed_s,
        trim(text + (trim(reply.text).empty() ? reply.reasoning : reply.text)));
}

void EpisodeLines::calling(const ToolCall& call) {
    task_ = call.name;
}

void EpisodeLines::working(const std::string& /*stage*/, const std::string& activity) {
    line_.show(padded_label(task_), on_one_line(activity));
}

void EpisodeLines::called(const ToolCall& call, const ToolResult& result) {
    std::vector<std::string> lines =
        split(result.output.substr(result.output.find(": ") + 2), '\n');
    std::erase(lines, "");
    const bool ok = result.success;
    say(terminal_.interactive ? (ok ? "✓" : "✗") : (ok ? "ok  " : "FAIL"),
        ok ? Tone::good : Tone::bad, call.name, result.elapsed_s,
        speed_in(result.verdict).value_or(lines.at(0)));
    for (size_t i = 1; !ok && i < std::min(lines.size(), 1 + most_shown_error_lines); ++i) {
        const std::string shown = shorten(on_one_line(lines[i]), terminal_.columns - 10);
        line_.replace_with("       " + terminal_.paint(Tone::faint, shown) + "\n");
    }
}

void EpisodeLines::falling_back(EndReason reason) {
    task_ = submit_tool_name;
    line_.replace_with("\n" + why_it_ended(reason) + ", so its best kernel is submitted for it.\n");
}

std::string summary_of(const Episode& episode, const fs::path& folder, const Terminal& terminal) {
    std::string text = episode.ending ? ending_lines(episode, terminal)
                                      : terminal.paint(Tone::caution, "PAUSED") + "\n" +
                                            terminal.paragraph(episode.pause.value().message, 2) +
                                            "\nThe same command goes on from here. ";
    const TokenCounts tokens = episode.tokens();
    text +=
        fmt::format("{} took {:.1f} s in the model and {:.1f} s in the tools",
                    count_of(episode.turns.size(), "turn"), episode.model_s(), episode.tool_s());
    if (tokens.total() > 0) text += fmt::format(", and {} tokens", tokens.total());
    text += ".\n";
    if (const fs::path kernel = folder / kernel_file_name; fs::exists(kernel)) {
        const bool is_answer = episode.outcome() == name_of(Status::accepted);
        text += fmt::format("  kernel  {}{}\n", kernel.string(),
                            is_answer ? "" : " (the best that was accepted)");
    }
    return "\n" + text + "  record  " + (folder / episode_file_name).string() + "\n";
}

}  // namespace warpjudge
