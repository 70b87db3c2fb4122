#include "sweep/run_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "scores/table.hpp"

namespace warpjudge::sweep {
namespace {

constexpr int summary_schema = 1;
constexpr size_t bar_cells = 24;
constexpr size_t most_causes_shown = 10;

Tone tone_of(const Entry& entry) {
    if (entry.outcome == "accepted") return Tone::good;
    const bool is_scored = entry.state == Entry::State::ended && entry.outcome != "bad_problem";
    return is_scored ? Tone::bad : Tone::caution;
}

/// How many items are left for each reason.
std::map<std::string, size_t> causes_of_delay(const Plan& plan, const Ledger& ledger) {
    std::map<std::string, size_t> causes;
    for (size_t item = 0; item < plan.items.size(); ++item) {
        const size_t lane = plan.items[item].lane;
        const Entry& entry = ledger[item];
        if (entry.state == Entry::State::held) {
            ++causes[plan.lanes[lane].name + ": " + entry.message];
        } else if (entry.state == Entry::State::open && ledger.stopped_lanes().contains(lane)) {
            ++causes[plan.lanes[lane].name + ": not tried, after its other failures."];
        }
    }
    return causes;
}

OrderedJson lane_json(const Plan& plan, const Ledger& ledger, size_t lane) {
    const auto stop = ledger.stopped_lanes().find(lane);
    const Counts counts = ledger.counts(lane);
    return {{"name", plan.lanes[lane].name},
            {"items", counts.all()},
            {"ended", counts.ended},
            {"concurrency", plan.lanes[lane].concurrency},
            {"stopped",
             stop == ledger.stopped_lanes().end() ? OrderedJson() : OrderedJson(stop->second)}};
}

}  // namespace

std::optional<double> estimate_s(std::span<const Pace> lanes, double elapsed_s) {
    if (std::ranges::none_of(lanes, &Pace::settled)) return std::nullopt;
    double longest_s = 0;
    for (const Pace& lane : lanes) {
        // One that has yet to settle an item is at least as slow as if it just had.
        const auto settled = static_cast<double>(std::max<size_t>(lane.settled, 1));
        longest_s = std::max(longest_s, static_cast<double>(lane.open) * elapsed_s / settled);
    }
    return longest_s;
}

std::string format_wait(double seconds) {
    if (seconds < 90) return fmt::format("{:.0f} s", std::ceil(seconds));
    const int64_t minutes = std::llround(seconds / 60);
    if (minutes < 60) return fmt::format("{} min", minutes);
    return fmt::format("{} h {:02} min", minutes / 60, minutes % 60);
}

RunDisplay::RunDisplay(const Plan& plan, const Ledger& ledger, std::optional<Terminal> terminal)
    : plan_(plan), ledger_(ledger), terminal_(terminal), settled_(plan.lanes.size()) {}

void RunDisplay::settled(size_t item) {
    ++settled_[plan_.items[item].lane];
    last_settled_s_ = age_.elapsed_s();
    if (!terminal_) return;
    erase_bar();
    const Entry& entry = ledger_[item];
    const std::string all = std::to_string(plan_.items.size());
    const std::string left = terminal_->interactive ? "" : time_left();
    print(fmt::format(
        "{:>{}}/{}  {} {:>7}  {}{}\n", ledger_.counts().ended, all.size(), all,
        terminal_->paint(tone_of(entry), fmt::format("{:12}", printable(entry.outcome))),
        entry.speedup ? format_speedup(*entry.speedup) : "", printable(label_of(plan_.items[item])),
        left.empty() ? "" : "  (" + left + ")"));
    print(terminal_->paragraph(entry.message, 4));
}

void RunDisplay::say(const std::string& news) {
    news_.push_back(news);
    erase_bar();
    if (terminal_) print(terminal_->paragraph(news, 0));
}

void RunDisplay::tick(const std::string& activity) {
    if (!terminal_ || !terminal_->interactive) return;
    const Counts counts = ledger_.counts();
    const size_t filled = bar_cells * counts.ended / counts.all();
    std::string words = fmt::format("{}/{}", counts.ended, counts.all());
    for (const std::string& part : {time_left(), printable(activity)}) {
        if (!part.empty()) words += ", " + part;
    }
    std::string bar;
    for (size_t cell = 0; cell < bar_cells; ++cell) bar += cell < filled ? "█" : "░";
    // A line that wraps cannot be erased.
    bar += " " + shorten(words, terminal_->columns - bar_cells - 5);
    if (std::exchange(bar_, bar) != bar) print("\r\x1b[K" + bar);
}

void RunDisplay::erase_bar() {
    if (!std::exchange(bar_, "").empty()) print("\r\x1b[K");
}

std::string RunDisplay::time_left() const {
    std::vector<Pace> paces;
    for (size_t lane = 0; lane < settled_.size(); ++lane) {
        if (!ledger_.stopped_lanes().contains(lane))
            paces.push_back({settled_[lane], ledger_.counts(lane).open});
    }
    const double left_s = estimate_s(paces, last_settled_s_).value_or(0);
    return left_s > 0 ? "about " + format_wait(left_s) + " left" : "";
}

std::string opening_text(const Plan& plan, const Ledger& ledger, const Terminal& terminal) {
    std::set<fs::path> problems;
    for (const Item& item : plan.items) problems.insert(item.problem);
    const size_t ended = ledger.counts().ended;
    std::string text = fmt::format(
        "{}: {} from {} and {}, in {}{}\n", terminal.paint(Tone::strong, printable(plan.name)),
        count_of(plan.items.size(), "item"), count_of(problems.size(), "problem"),
        count_of(plan.lanes.size(), "model"), printable(plan.folder.string()),
        ended > 0 ? fmt::format(" ({} done before)", ended) : "");
    for (const std::string& note : plan.notes) text += terminal.paragraph(note, 2);
    return text;
}

std::string lanes_text(const Plan& plan, const Ledger& ledger) {
    size_t width = std::string_view("model").size();
    for (const Lane& lane : plan.lanes) width = std::max(width, lane.name.size());
    const auto row = [&](const auto& name, const auto& items, const auto& left, const auto& limit) {
        return fmt::format("  {:{}}  {:>7}  {:>7}  {:>7}\n", name, width, items, left, limit);
    };
    std::string text = row("model", "items", "to do", "at once");
    for (size_t lane = 0; lane < plan.lanes.size(); ++lane) {
        const std::optional<size_t> limit = plan.lanes[lane].concurrency;
        const Counts counts = ledger.counts(lane);
        text += row(printable(plan.lanes[lane].name), counts.all(), counts.open,
                    limit ? std::to_string(*limit) : "any");
    }
    if (plan.concurrency)
        text += row("all", plan.items.size(), ledger.playable(), *plan.concurrency);
    return text;
}

std::string closing_text(const Plan& plan, const Ledger& ledger, const Terminal& terminal) {
    const Counts counts = ledger.counts();
    const std::string folder = printable(plan.folder.string());
    if (counts.ended == counts.all()) {
        return fmt::format("\nAll done. To read it: warpjudge report {0} --out {0}/report\n",
                           folder);
    }
    std::string text =
        "\n" +
        terminal.paint(Tone::caution, fmt::format("{} of {} left.", counts.all() - counts.ended,
                                                  count_of(counts.all(), "item")));
    text += " The same command takes them up again.\n";
    size_t shown = 0;
    for (const auto& [cause, count] : causes_of_delay(plan, ledger)) {
        if (shown++ == most_causes_shown) return text + "  --json lists the other causes.\n";
        text += terminal.paragraph(fmt::format("{} of {}", count, cause), 2);
    }
    return text;
}

OrderedJson summary_json(const Plan& plan, const Ledger& ledger) {
    std::map<std::string, size_t> outcomes;
    OrderedJson held = OrderedJson::array();
    for (size_t item = 0; item < plan.items.size(); ++item) {
        const Entry& entry = ledger[item];
        if (entry.state == Entry::State::ended) ++outcomes[entry.outcome];
        if (entry.state != Entry::State::held) continue;
        held.push_back({{"folder", plan.items[item].folder.string()},
                        {"cause", entry.outcome},
                        {"message", entry.message}});
    }
    OrderedJson lanes = OrderedJson::array();
    for (size_t lane = 0; lane < plan.lanes.size(); ++lane)
        lanes.push_back(lane_json(plan, ledger, lane));
    return {{"schema", summary_schema},
            {"name", plan.name},
            {"folder", plan.folder.string()},
            {"items", plan.items.size()},
            {"ended", ledger.counts().ended},
            {"outcomes", outcomes},
            {"paused", held},
            {"models", lanes},
            {"notes", plan.notes}};
}

OrderedJson items_json(const Plan& plan, const Ledger& ledger) {
    OrderedJson items = OrderedJson::array();
    for (size_t i = 0; i < plan.items.size(); ++i) {
        const Item& item = plan.items[i];
        items.push_back({{"folder", item.folder.string()},
                         {"problem", item.problem.string()},
                         {"ended", ledger[i].state == Entry::State::ended}});
    }
    return items;
}

}  // namespace warpjudge::sweep
