#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/text.hpp"
#include "report/card.hpp"
#include "report/html.hpp"
#include "report/pages.hpp"
#include "scores/details.hpp"

namespace warpjudge {
namespace {

std::string counted(size_t count) {
    return format_count(static_cast<double>(count));
}

ProblemSet set_of(const EpisodeSummary& episode) {
    return {episode.level, episode.variant};
}

std::string model_of(const EpisodeSummary& episode) {
    return model_label(episode.model, episode.judged);
}

Json run_tiles(const Scores& scores) {
    Json tiles = Json::array();
    const auto add = [&](std::string_view label, size_t count, std::string_view detail) {
        if (count > 0)
            tiles.push_back({{"label", label}, {"value", counted(count)}, {"detail", detail}});
    };
    const Tally& tally = scores.tally;
    const auto of_scored = [&](Standing standing) {
        const auto scored = static_cast<double>(std::max<size_t>(tally.scored(), 1));
        return format_percent(static_cast<double>(tally.of(standing)) / scored) + " of the scored";
    };
    add("episodes", tally.all(), count_of(scores.models.size(), "model"));
    add("correct", tally.of(Standing::correct), of_scored(Standing::correct));
    add("failed", tally.of(Standing::failed), of_scored(Standing::failed));
    add("refused", tally.refused(), "by the model or its provider");
    add("unfit problem", tally.of(Standing::unfit), "not scored");
    add("judge or API error", tally.of(Standing::error), "not scored");
    add("unfinished", tally.of(Standing::unfinished), "not scored");
    return tiles;
}

/// The first column names the rows.
Json table_view(std::span<const ScoreColumn> all) {
    const std::span<const ScoreColumn> columns = all.subspan(1);
    Json view = {{"first", all.front().heading}, {"width", all.size()}, {"explains", true}};
    for (const ScoreColumn& column : columns)
        view["columns"].push_back({{"heading", column.heading}, {"meaning", column.meaning}});
    for (size_t row = 0; row < all.front().cells.size(); ++row) {
        Json cells = Json::array();
        for (const ScoreColumn& column : columns) {
            const bool is_strong =
                column.stands_out.empty() ? column.heading == "fast_1" : column.stands_out[row];
            cells.push_back({{"text", column.cells[row].empty() ? "–" : column.cells[row]},
                             {"interval", column.intervals.empty() ? "" : column.intervals[row]},
                             {"is_strong", is_strong}});
        }
        view["rows"].push_back({{"name", all.front().cells[row]}, {"cells", std::move(cells)}});
    }
    return view;
}

std::string table_html(std::span<const ScoreColumn> columns) {
    return columns.empty() ? "" : render("board.html", table_view(columns));
}

std::string board_html(std::span<const Score> scores, size_t k) {
    if (scores.empty()) return "";
    std::vector<ScoreColumn> columns{{"model", "", {}}};
    for (const Score& score : scores) columns[0].cells.push_back(score.label());
    std::ranges::move(score_columns(scores, k), std::back_inserter(columns));
    Json view = table_view(columns);
    const std::string notice = notice_of_groups(scores);
    view["notice"] = joined({notice, notice_of_opponents(scores)}, "\n");
    view["explains"] = !scores.front().set;  // the leaderboard above has the same columns
    std::string last_heading;
    for (size_t row = 0; row < scores.size(); ++row) {
        const Score& score = scores[row];
        const std::string heading = joined(
            {score.set ? score.set->label() : "", notice.empty() ? "" : group_label(scores, score)},
            ": ");
        if (std::exchange(last_heading, heading) != heading) view["rows"][row]["set"] = heading;
    }
    return render("board.html", view);
}

/// Of the fast_p curves, or of all the others.
std::string figures_html(std::span<const RunFigure> figures, bool of_curves) {
    std::string html;
    for (const RunFigure& figure : figures) {
        if (figure.name.starts_with("fast_p") != of_curves) continue;
        html += render("figure.html", {{"name", figure.name},
                                       {"title", figure.title},
                                       {"path", fmt::format("{}/{}", figures_folder, figure.name)},
                                       {"plot_html", plot_html(figure.plot)}});
    }
    return html;
}

/// The episodes of some standings by outcome and cause, the commonest first.
Json causes_view(std::span<const EpisodeSummary> episodes,
                 std::initializer_list<Standing> standings) {
    using Cause = std::tuple<std::string, std::string, Standing>;
    std::map<Cause, size_t> counts;
    for (const EpisodeSummary& episode : episodes) {
        if (std::ranges::count(standings, episode.standing) > 0)
            ++counts[{episode.outcome, episode.cause, episode.standing}];
    }
    if (counts.empty()) return nullptr;
    std::vector<std::pair<Cause, size_t>> sorted(counts.begin(), counts.end());
    std::ranges::stable_sort(sorted, std::greater(),
                             [](const auto& entry) { return entry.second; });
    Json causes = Json::array();
    for (const auto& [key, count] : sorted) {
        const auto& [outcome, cause, standing] = key;
        causes.push_back({{"outcome", spaced(outcome)},
                          {"cause", cause},
                          {"tone", tone_of(standing)},
                          {"count", counted(count)},
                          {"percent", std::max<size_t>(100 * count / sorted.front().second, 1)}});
    }
    return render("causes.html", {{"causes", std::move(causes)}});
}

/// How the verdicts differ from those of a run that was judged again.
Json changes_view(std::span<const EpisodeSummary> episodes) {
    std::map<VerdictChange::Kind, size_t> counts;
    size_t compared = 0;
    size_t changed = 0;
    for (const EpisodeSummary& episode : episodes) {
        if (!episode.recorded.empty()) ++compared;
        if (!episode.change) continue;
        ++changed;
        ++counts[episode.change->kind];
    }
    if (compared == 0) return nullptr;
    Json kinds = Json::array();
    for (const auto& [kind, count] : counts) {
        kinds.push_back({{"change", spaced(name_of(kind))},
                         {"heading", heading_of(kind)},
                         {"count", counted(count)},
                         {"percent", std::max<size_t>(100 * count / compared, 1)}});
    }
    return {{"changed", counted(changed)},
            {"compared", count_of(compared, "recorded verdict")},
            {"kinds", std::move(kinds)}};
}

/// Which of the table's columns would tell any episodes apart.
Json table_columns(std::span<const EpisodeSummary> episodes) {
    const auto any = [&](auto has) { return std::ranges::any_of(episodes, has); };
    return {
        {"model",
         any([&](const EpisodeSummary& one) { return model_of(one) != model_of(episodes[0]); })},
        {"level",
         any([&](const EpisodeSummary& one) { return set_of(one) != set_of(episodes[0]); })},
        {"sample", any([](const EpisodeSummary& one) { return one.sample > 0; })},
        {"cause", any([](const EpisodeSummary& one) { return !one.cause.empty(); })},
        {"change", any([](const EpisodeSummary& one) { return one.change.has_value(); })},
        {"warnings", any([](const EpisodeSummary& one) { return !one.warnings.empty(); })},
        {"speedup", any([](const EpisodeSummary& one) { return one.speedup.has_value(); })},
        {"timer", any([](const EpisodeSummary& one) { return one.timer.has_value(); })},
        {"time", any([](const EpisodeSummary& one) { return one.time_us.has_value(); })},
        {"light", any([](const EpisodeSummary& one) { return one.speed_of_light.has_value(); })},
        {"turns", any([](const EpisodeSummary& one) { return one.turns > 0; })},
        {"tokens", any([](const EpisodeSummary& one) { return one.tokens.has_value(); })}};
}

Json figure_cell(std::optional<double> value, const Formatter& format) {
    return {{"key", value ? fmt::format("{:.6g}", *value) : ""}, {"text", shown(value, format)}};
}

std::string row_html(const EpisodeSummary& episode, const Json& columns) {
    Json figures = Json::array();
    const auto add = [&](const char* column, std::optional<double> value, const Formatter& format) {
        if (columns.at(column)) figures.push_back(figure_cell(value, format));
    };
    add("sample", episode.sample, format_count);
    add("time", episode.time_us, format_duration);
    add("light", episode.speed_of_light, format_percent);
    add("turns", static_cast<double>(episode.turns), format_count);
    add("tokens", episode.tokens, format_count);
    return render(
        "row.html",
        {{"page", page_name_of(episode.record)},
         {"problem", episode.problem.empty() ? episode.record : episode.problem},
         {"model", model_of(episode)},
         {"level", set_of(episode).label()},
         {"tone", tone_of(episode.standing)},
         {"outcome", spaced(episode.outcome)},
         {"speedup", columns.at("speedup") ? figure_cell(episode.speedup, format_speedup) : Json()},
         {"timer", timer_label(episode.timer)},
         {"has", columns},
         {"change", episode.change ? spaced(name_of(episode.change->kind)) : ""},
         {"why", episode.change ? episode.change->why : ""},
         {"warnings", episode.warnings},
         {"cause", episode.cause},
         {"message", episode.message},
         {"figures", std::move(figures)}});
}

std::string hardware_of(std::span<const EpisodeSummary> episodes) {
    std::set<std::string> names;
    for (const EpisodeSummary& episode : episodes) names.insert(episode.hardware);
    return joined({names.begin(), names.end()}, " · ");
}

Json progress_view(const Run& run, const Tally& tally) {
    if (!run.planned || tally.done() >= *run.planned) return nullptr;
    return {{"done", counted(tally.done())},
            {"planned", counted(*run.planned)},
            {"percent", 100 * tally.done() / *run.planned}};
}

}  // namespace

std::string overview_page(const Run& run, const Scores& scores,
                          std::span<const HeadToHead> comparisons,
                          std::span<const RunFigure> figures) {
    const std::span<const EpisodeSummary> episodes = run.episodes;
    const size_t k = scores.ks.back();
    const Json columns = table_columns(episodes);
    Json view = {{"name", run.name},
                 {"hardware", hardware_of(episodes)},
                 {"progress", progress_view(run, scores.tally)},
                 {"has_episodes", !episodes.empty()},
                 {"tiles", run_tiles(scores)},
                 {"leaderboard_html", board_html(scores.models, k)},
                 {"comparisons_html", table_html(comparison_columns(comparisons, scores.models))},
                 {"expenses_html", table_html(expenses_columns(scores.models))},
                 {"curves_html", figures_html(figures, true)},
                 {"figures_html", figures_html(figures, false)},
                 {"changes", changes_view(episodes)},
                 {"failures_html", causes_view(episodes, {Standing::failed})},
                 {"unscored_html", causes_view(episodes, {Standing::unfit, Standing::error})},
                 {"has", columns},
                 {"skipped_count", run.skipped.empty() ? "" : count_of(run.skipped.size(), "file")},
                 {"skipped", run.skipped}};
    if (scores.has_several_levels()) view["levels_html"] = board_html(scores.levels, k);
    // The rows go in last, as the template would hold several copies of them.
    constexpr std::string_view rows_place = "<!-- rows -->";
    const std::string frame = render("overview.html", view);
    const size_t rows_at = std::min(frame.find(rows_place), frame.size());
    std::string body = frame.substr(0, rows_at);
    for (const EpisodeSummary& episode : episodes) body += row_html(episode, columns);
    return whole_page(run.name, std::move(body.append(frame, rows_at)), "overview.js");
}

}  // namespace warpjudge
