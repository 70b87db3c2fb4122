#include "scores/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "base/text.hpp"

namespace warpjudge {
namespace {

using CellOfScore = std::function<std::string(const Score&)>;

size_t characters_in(std::string_view text) {
    return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

std::string one_line(std::string_view text) {
    return replace_all(replace_all(printable(text), "\n", " "), "\t", " ");
}

void append_column(const ScoreColumn& column, bool leftmost, std::vector<std::string>& lines) {
    std::vector<std::string> cells{one_line(column.heading)};
    for (const std::string& cell : column.cells)
        cells.push_back(cell.empty() ? "-" : one_line(cell));
    const size_t width = characters_in(std::ranges::max(cells, {}, characters_in));
    for (size_t row = 0; row < cells.size(); ++row) {
        const std::string padding(width - characters_in(cells[row]), ' ');
        lines.at(row) += leftmost ? cells[row] + padding : "  " + padding + cells[row];
    }
}

bool met_different_opponents(std::span<const Score> scores) {
    std::set<std::set<std::string>> all;
    for (const Score& score : scores) {
        if (!score.opponents.empty()) all.insert(score.opponents);
    }
    return all.size() > 1;
}

}  // namespace

void ScoreColumn::add(const Estimate& estimate, std::string (*format)(double)) {
    const std::optional<Interval>& ends = estimate.interval;
    cells.push_back(estimate.value ? format(*estimate.value) : "");
    std::string low = ends ? format(ends->low) : "";
    if (low.ends_with('%') || low.ends_with('x')) low.pop_back();  // the unit once is enough
    intervals.push_back(ends ? low + " to " + format(ends->high) : "");
}

std::vector<std::string> lines_of(std::span<const ScoreColumn> columns) {
    std::vector<std::string> lines(columns.front().cells.size() + 1);
    for (const ScoreColumn& column : columns)
        append_column(column, &column == columns.data(), lines);
    return lines;
}

std::string label_among(std::span<const Score> scores, const Score& score) {
    if (!score.timer || !has_both_timers(scores)) return score.label();
    return fmt::format("{}, by {} time", score.label(), name_of(*score.timer));
}

std::string format_share(double share) {
    return fmt::format("{:.1f}%", 100 * share);
}

std::string format_count(double count) {
    std::string digits = fmt::format("{:.0f}", std::abs(count));
    for (size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
    return count < 0 ? "-" + digits : digits;
}

std::string format_speedup(double speedup) {
    return (speedup < 0.1 ? fmt::format("{:.2g}", speedup) : three_digits(speedup)) + "x";
}

std::string notice_of_groups(std::span<const Score> scores) {
    std::string notice;
    if (has_unlike_runs(scores)) {
        notice =
            "The models ran different problems, or in another precision or on other hardware.\n"
            "Each is ranked only within its group.\n";
    }
    if (has_both_timers(scores)) {
        notice +=
            "Speedups by device time and by call time cannot be compared, so they are ranked "
            "apart.\n"
            "A row counts a kernel of the other timer as correct, and gives it no speedup.";
    }
    return trim(notice);
}

std::string opponents_label(const Score& score) {
    std::vector<std::string> names(score.opponents.begin(), score.opponents.end());
    if (std::erase(names, reference_name) > 0) names.emplace_back("the reference");
    if (names.size() < 2) return names.empty() ? "" : one_line(names.front());
    return fmt::format(
        "the best of {} and {}",
        shorten(one_line(fmt::to_string(fmt::join(names.begin(), names.end() - 1, ", "))), 60),
        one_line(names.back()));
}

std::string notice_of_opponents(std::span<const Score> scores) {
    const auto first = std::ranges::find_if(scores, &Score::has_baselines);
    if (first == scores.end()) return "";
    return met_different_opponents(scores)
               ? "The rows met different opponents. To rank them alike, pass --against reference."
               : fmt::format("Speedups and fast_p are against {}.", opponents_label(*first));
}

std::string timer_label(std::optional<TimedBy> timer) {
    return timer ? std::string(name_of(*timer)) : "";
}

std::string group_label(std::span<const Score> scores, const Score& score) {
    std::string label =
        fmt::format("group {}, on {}", score.group, count_of(score.problems_run.size(), "problem"));
    for (const auto kind : {&Conditions::hardware, &Conditions::precisions}) {
        const auto& own = score.conditions.*kind;
        const auto differs = [&](const Score& other) { return other.conditions.*kind != own; };
        if (!own.empty() && std::ranges::any_of(scores, differs))
            label += ", " + shorten(one_line(fmt::to_string(fmt::join(own, " and "))), 60);
    }
    return label;
}

std::vector<ScoreColumn> score_columns(std::span<const Score> scores, size_t k) {
    std::vector<ScoreColumn> columns;
    const auto add = [&](std::string heading, std::string meaning, const CellOfScore& cell_of) {
        ScoreColumn column{std::move(heading), std::move(meaning), {}};
        for (const Score& score : scores) column.cells.push_back(cell_of(score));
        if (!std::ranges::all_of(column.cells, &std::string::empty))
            columns.push_back(std::move(column));
    };
    const auto add_estimate = [&](std::string heading, std::string meaning, auto format,
                                  auto pick) {
        ScoreColumn column{std::move(heading), std::move(meaning), {}};
        for (const Score& score : scores) column.add(pick(score.estimates), format);
        if (!std::ranges::all_of(column.cells, &std::string::empty))
            columns.push_back(std::move(column));
    };
    const auto fast = [](double p) { return [p](const Estimates& all) { return all.fast.at(p); }; };
    const auto count = [](Standing standing) {
        return [standing](const Score& score) {
            return score.tally.of(standing) > 0 ? std::to_string(score.tally.of(standing)) : "";
        };
    };
    add_estimate("correct", "fast_0, which is also pass@1", format_share, fast(0));
    const char* opponent =
        std::ranges::any_of(scores, &Score::has_baselines) ? "opponent" : "reference";
    add_estimate("fast_1", fmt::format("correct, and detectably faster than the {}", opponent),
                 format_share, fast(1));
    add_estimate("fast_2", "correct, and more than twice as fast", format_share, fast(2));
    if (k > 1) {
        add_estimate(fmt::format("pass@{}", k), fmt::format("one of {} samples is correct", k),
                     format_share, [k](const Estimates& all) { return all.pass_at.at(k); });
    }
    add_estimate("speedup", "geometric mean over the correct kernels", format_speedup,
                 std::mem_fn(&Estimates::geometric_mean_speedup));
    if (k > 1) {
        add_estimate(
            fmt::format("speedup@{}", k),
            fmt::format("of the fastest of {} samples and the {}; geometric mean over problems", k,
                        opponent),
            format_speedup, [k](const Estimates& all) { return all.speedup_at.at(k); });
    }
    if (met_different_opponents(scores)) add("against", "the opponent", opponents_label);
    add("timer", "whether speedups are by device time or by call time",
        [](const Score& score) { return timer_label(score.timer); });
    add("other timer", "correct kernels whose speedups are in the model's row for the other timer",
        [](const Score& score) {
            return score.timed_otherwise > 0 ? std::to_string(score.timed_otherwise) : "";
        });
    add_estimate("of light", "mean share of the speed of light, over the correct kernels",
                 format_share, std::mem_fn(&Estimates::mean_speed_of_light));
    add("scored", "episodes that are correct or failed",
        [](const Score& score) { return std::to_string(score.tally.scored()); });
    add("refused", "episodes that the model or its provider ended by refusing; they are scored",
        [](const Score& score) {
            return score.tally.refused() > 0 ? std::to_string(score.tally.refused()) : "";
        });
    add("unfit", "not scored, as the problem cannot judge a kernel", count(Standing::unfit));
    add("errors", "not scored, as the judge or the model's API failed", count(Standing::error));
    add("unfinished", "not scored yet", count(Standing::unfinished));
    return columns;
}

std::string to_text(const Scores& scores) {
    if (scores.models.empty()) return "";
    std::vector<Score> rows;
    ScoreColumn names{"model", "", {}};
    for (const Score& model : scores.models) {
        rows.push_back(model);
        names.cells.push_back(model.label());
        if (!scores.has_several_levels()) continue;
        for (const Score& level : scores.levels) {
            if (level.model != model.model || level.judged != model.judged ||
                level.timer != model.timer)
                continue;
            rows.push_back(level);
            names.cells.push_back("  " + level.set.value_or(ProblemSet{}).label());
        }
    }
    std::vector<ScoreColumn> columns = score_columns(rows, scores.ks.back());
    columns.insert(columns.begin(), std::move(names));
    std::vector<std::string> lines = lines_of(columns);
    if (const std::string notice = notice_of_groups(scores.models); !notice.empty()) {
        size_t group = 0;
        for (size_t row = 0; row < rows.size(); ++row) {
            if (!rows[row].set && std::exchange(group, rows[row].group) != rows[row].group)
                lines[row + 1].insert(0, "\n" + group_label(rows, rows[row]) + ":\n");
        }
        lines.push_back("\n" + notice);
    }
    if (const std::string notice = notice_of_opponents(scores.models); !notice.empty())
        lines.push_back("\n" + notice);
    return fmt::format("{}\n", fmt::join(lines, "\n"));
}

}  // namespace warpjudge
