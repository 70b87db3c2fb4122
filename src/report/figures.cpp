#include "report/figures.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "base/text.hpp"
#include "report/card.hpp"
#include "report/charts.hpp"
#include "scores/details.hpp"
#include "scores/export.hpp"

namespace warpjudge {
namespace {

using Models = std::span<const Score>;

constexpr size_t most_curve_steps = 200;
constexpr double widest_spread = 0.6;  // of the marks at one tick, where ticks are 1 apart
constexpr double widest_spacing = 0.12;

Series series_of(Models models, size_t i) {
    std::string label = models[i].label();
    if (has_unlike_runs(models)) label += ", " + group_label(models, models[i]);
    return {label,
            fmt::format("c{}{}", i % curve_colours, i < curve_colours ? "" : " dashed hollow")};
}

/// `more` has any columns after those that all figures have.
void add_datum(RunFigure& figure, const Score& model, std::string_view score,
               const Estimate& estimate, const OrderedJson& more = OrderedJson::object()) {
    const std::optional<Interval>& interval = estimate.interval;
    OrderedJson row = {{"model", model.model},
                       {"judge", name_of(model.judged)},
                       {"timer", timer_label(model.timer)},
                       {"score", score},
                       {"value", estimate.value},
                       {"low", interval ? OrderedJson(interval->low) : OrderedJson()},
                       {"high", interval ? OrderedJson(interval->high) : OrderedJson()}};
    row.update(more);
    if (figure.csv.empty()) figure.csv = csv_heading(row);
    figure.csv += csv_row(row);
}

/// The estimate must have a value.
Mark mark_of(double x, const Estimate& estimate, const std::string& name,
             std::string (*format)(double)) {
    ScoreColumn text;
    text.add(estimate, format);
    Mark mark{{x, estimate.value.value_or(0)},
              name + " " + text.cells[0] + within(" ({})", text.intervals[0])};
    if (estimate.interval) mark.y_interval = {estimate.interval->low, estimate.interval->high};
    return mark;
}

/// Of the marks and their intervals, and of `extent`.
Extent heights_in(const Plot& plot, Extent extent) {
    for (const Series& series : plot.series) {
        for (const Mark& mark : series.marks) {
            extent.add(mark.at.y);
            if (!mark.y_interval) continue;
            extent.add(mark.y_interval->low);
            extent.add(mark.y_interval->high);
        }
    }
    return extent;
}

Axis whole_share_axis(std::string title) {
    return {std::move(title), 0, 1.02, false, {0, 0.25, 0.5, 0.75, 1}, format_percent};
}

Axis share_axis(std::string title, const Plot& plot) {
    Axis axis = Axis::linear(std::move(title), heights_in(plot, {0, 0.05}), format_percent);
    return axis.high < 1 ? axis : whole_share_axis(axis.title);
}

// ---- fast_p ----

std::vector<double> sorted_speedups(std::span<const Score> models) {
    std::vector<double> all;
    for (const Score& model : models) {
        for (const Attempts& problem : model.problems)
            all.insert(all.end(), problem.credited_speedups.begin(),
                       problem.credited_speedups.end());
    }
    std::ranges::sort(all);
    return all;
}

/// Its value from each p on: from each speedup, or from so many as the eye can tell apart.
std::vector<Point> fast_p_steps(const Score& model, const Axis& x) {
    const std::optional<double> first = fast_p(model.problems, x.low);
    if (!first) return {};
    const std::vector<double> speedups = sorted_speedups({&model, 1});
    std::vector<double> steps;
    if (speedups.size() <= most_curve_steps) {
        std::ranges::copy_if(speedups, std::back_inserter(steps),
                             [&](double speedup) { return speedup > x.low && speedup < x.high; });
    } else {
        for (size_t i = 1; i < most_curve_steps; ++i)
            steps.push_back(x.value_at(static_cast<double>(i) / most_curve_steps));
        std::ranges::copy_if(usual_fast_p, std::back_inserter(steps),
                             [&](double p) { return p > x.low && p < x.high; });
        std::ranges::sort(steps);
    }
    steps.push_back(x.high);
    std::vector<Point> curve{{x.low, *first}};
    for (const double p : steps) {
        if (p > curve.back().x) curve.push_back({p, fast_p(model.problems, p).value_or(0)});
    }
    return curve;
}

RunFigure fast_p_figure(Models models) {
    RunFigure figure;
    const std::vector<double> speedups = sorted_speedups(models);
    if (speedups.empty()) return figure;
    const size_t outliers = speedups.size() / 100;  // at each end, which would squeeze the rest
    Extent thresholds{0.5, 2};
    thresholds.add(speedups[outliers]);
    thresholds.add(speedups[speedups.size() - 1 - outliers]);
    figure.title = "fast_p";
    figure.plot = {
        "For each speedup p, the share of attempts that are correct and faster than that",
        Axis::logarithmic(
            std::string("p, the speedup over the ") +
                (std::ranges::any_of(models, &Score::has_baselines) ? "opponent" : "reference") +
                within(" in {} time", timer_label(models.front().timer)),
            thresholds, times_label),
        whole_share_axis("correct, and faster than p"),
        {{"", "guide dashed", {{1, 0}, {1, 2}}}}};
    for (size_t i = 0; i < models.size(); ++i) {
        Series& series = figure.plot.series.emplace_back(series_of(models, i));
        for (const Point& step : fast_p_steps(models[i], figure.plot.x)) {
            if (!series.line.empty()) series.line.push_back({step.x, series.line.back().y});
            series.line.push_back(step);
            add_datum(figure, models[i], "fast_p", {step.y, std::nullopt}, {{"p", step.x}});
        }
    }
    return figure;
}

// ---- Scores with intervals ----

struct Tick {
    std::string label;
    std::string score;  ///< its name in the exports
    std::function<Estimate(const Estimates&)> pick;
};

/// At each tick, the models side by side. It leaves the y axis to the caller.
RunFigure side_by_side_figure(Models models, const std::vector<Tick>& ticks, std::string x_title,
                              bool joins_marks, std::string (*format)(double)) {
    RunFigure figure;
    const auto count = static_cast<double>(models.size());
    const double spacing = std::min(widest_spread / count, widest_spacing);
    Axis& x = figure.plot.x;
    x = {std::move(x_title),
         -0.5,
         static_cast<double>(ticks.size()) - 0.5,
         false,
         {},
         [ticks](double at) { return ticks.at(static_cast<size_t>(at)).label; }};
    for (size_t at = 0; at < ticks.size(); ++at) x.ticks.push_back(static_cast<double>(at));
    for (size_t i = 0; i < models.size(); ++i) {
        Series& series = figure.plot.series.emplace_back(series_of(models, i));
        const double shift = spacing * (static_cast<double>(i) - (count - 1) / 2);
        for (size_t at = 0; at < ticks.size(); ++at) {
            const Estimate estimate = ticks[at].pick(models[i].estimates);
            if (!estimate.value) continue;
            series.marks.push_back(mark_of(x.ticks[at] + shift, estimate,
                                           models[i].label() + ": " + ticks[at].score, format));
            if (joins_marks) series.line.push_back(series.marks.back().at);
            add_datum(figure, models[i], ticks[at].score, estimate);
        }
    }
    return figure;
}

RunFigure shares_figure(Models models) {
    std::vector<Tick> ticks;
    for (const double p : {0, 1, 2}) {
        const std::string name = fmt::format("fast_{:g}", p);
        ticks.push_back(
            {p > 0 ? name : "correct", name, [p](const Estimates& all) { return all.fast.at(p); }});
    }
    RunFigure figure = side_by_side_figure(models, ticks, "score", false, format_share);
    figure.title = "Correct and fast";
    figure.plot.description = "Each model's fast_0, fast_1 and fast_2, with 95% intervals";
    figure.plot.y = share_axis("share of attempts", figure.plot);
    return figure;
}

RunFigure by_k_figure(Models models, const std::string& score,
                      std::map<size_t, Estimate> Estimates::*by_k, std::string (*format)(double)) {
    std::vector<Tick> ticks;
    for (const size_t k : std::views::keys(models.front().estimates.*by_k)) {
        ticks.push_back({std::to_string(k), fmt::format("{}@{}", score, k),
                         [=](const Estimates& all) { return (all.*by_k).at(k); }});
    }
    if (ticks.size() < 2) return {};
    RunFigure figure = side_by_side_figure(models, ticks, "k, the number of samples", true, format);
    figure.title = score + "@k";
    figure.plot.description = "Each model's " + figure.title + ", with 95% intervals";
    return figure;
}

RunFigure pass_at_k_figure(Models models) {
    RunFigure figure = by_k_figure(models, "pass", &Estimates::pass_at, format_share);
    figure.plot.y = share_axis("one of k is correct", figure.plot);
    return figure;
}

RunFigure speedup_at_k_figure(Models models) {
    RunFigure figure = by_k_figure(models, "speedup", &Estimates::speedup_at, format_speedup);
    figure.plot.y = Axis::logarithmic("speedup of the best of k", heights_in(figure.plot, {1, 1.1}),
                                      times_label);
    return figure;
}

RunFigure cost_figure(Models models) {
    RunFigure figure;
    Extent costs;
    for (size_t i = 0; i < models.size(); ++i) {
        const Score& model = models[i];
        const std::optional<double> cost = model.scored_expenses.cost_per(model.tally.scored());
        const Estimate& fast_1 = model.estimates.fast.at(1);
        if (!cost || !fast_1.value) continue;
        costs.add(*cost);
        figure.plot.series.emplace_back(series_of(models, i)).marks = {mark_of(
            *cost, fast_1, fmt::format("{}: {}, fast_1", model.label(), format_dollars(*cost)),
            format_share)};
        add_datum(figure, model, "fast_1", fast_1, {{"cost_usd_per_episode", *cost}});
    }
    if (figure.plot.series.size() < 2) return {};
    // Prices span orders of magnitude, but a free model has no place on a logarithmic axis.
    const auto dollars = [](double cost) { return fmt::format("${:.3g}", cost); };
    const char* title = "cost of an episode";
    figure.plot.x = costs.low > 0
                        ? Axis::logarithmic(title, {costs.low / 1.3, costs.high * 1.3}, dollars)
                        : Axis::linear(title, {0, std::max(costs.high, 0.01)}, dollars);
    figure.plot.y = share_axis("fast_1", figure.plot);
    figure.title = "fast_1 by cost";
    figure.plot.description =
        "Each model's fast_1, with its 95% interval, by the cost of an episode";
    return figure;
}

constexpr std::array<std::pair<const char*, RunFigure (*)(Models)>, 5> figure_kinds{{
    {"fast_p", fast_p_figure},
    {"shares", shares_figure},
    {"cost", cost_figure},
    {"pass_at_k", pass_at_k_figure},
    {"speedup_at_k", speedup_at_k_figure},
}};

/// Tells apart the figures of one kind.
std::string judge_or_timer_of(const Score& score) {
    if (score.judged == Judged::by_popcornbench) return "popcornbench";
    return score.timer ? timer_label(score.timer) : "untimed";
}

}  // namespace

std::vector<RunFigure> figures_of(const Scores& scores) {
    const std::vector<Models> parts = by_judge_and_timer(scores.models);
    std::vector<RunFigure> figures;
    for (const auto& [kind, draw] : figure_kinds) {
        for (const Models models : parts) {
            const size_t shown = std::min(models.size(), 2 * curve_colours);
            RunFigure figure = draw(models.first(shown));
            if (figure.csv.empty()) continue;
            const std::string part = parts.size() > 1 ? judge_or_timer_of(models.front()) : "";
            figure.name = kind + within("-{}", part);
            figure.title += within(" ({})", part);
            if (shown < models.size())
                figure.title += fmt::format(", the first {} of {} models", shown, models.size());
            figures.push_back(std::move(figure));
        }
    }
    return figures;
}

bool is_figure_name(const fs::path& file) {
    for (const char* kind : std::views::keys(figure_kinds)) {
        for (const char* part : {"", "-device", "-call", "-untimed", "-popcornbench"}) {
            if (file.stem() == std::string(kind) + part) return true;
        }
    }
    return false;
}

}  // namespace warpjudge
