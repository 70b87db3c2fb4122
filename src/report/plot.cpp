#include "report/plot.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "report/html.hpp"

namespace warpjudge {
namespace {

constexpr double largest_plotted = 1e30;
constexpr double most_ticks = 5;  // their labels must fit side by side on a phone
constexpr double least_tick_gap_share = 0.18;
constexpr double margin_share = 0.05;

/// 1, 2 or 5 times a power of ten.
double round_step(double least) {
    const double power = std::pow(10, std::floor(std::log10(least)));
    for (const double factor : {1, 2, 5}) {
        if (factor * power >= least) return factor * power;
    }
    return 10 * power;
}

std::vector<double> multiples_between(double low, double high, double step) {
    std::vector<double> values;
    const double first = std::ceil(low / step);
    for (int i = 0; i <= most_ticks && (first + i) * step <= high; ++i)
        values.push_back((first + i) * step + 0.0);  // never -0
    return values;
}

/// The roundest values first, each if it leaves room for the labels of those before it.
std::vector<double> logarithmic_ticks(double low, double high) {
    if (high < 2 * low) return multiples_between(low, high, round_step((high - low) / most_ticks));
    const double least_ratio = std::pow(high / low, least_tick_gap_share);
    std::vector<double> ticks;
    const auto offer = [&](double value) {
        const auto is_near = [&](double tick) {
            return std::max(tick / value, value / tick) < least_ratio;
        };
        if (value >= low && value <= high && std::ranges::none_of(ticks, is_near))
            ticks.push_back(value);
    };
    offer(1);
    for (const double factor : {1.0, 2.0, 5.0, 3.0, 1.5, 4.0, 7.0}) {
        for (int power = static_cast<int>(std::floor(std::log10(low))); power <= std::log10(high);
             ++power)
            offer(factor * std::pow(10, power));
    }
    std::ranges::sort(ticks);
    return ticks;
}

std::string percent_across(const Axis& x, double value) {
    return fmt::format("{:.2f}", 100 * x.share_of(value));
}

std::string percent_down(const Axis& y, double value) {
    return fmt::format("{:.2f}", 100 - 100 * y.share_of(value));
}

Json ticks_view(const Axis& axis, Placer place) {
    Json ticks = Json::array();
    for (const double tick : axis.ticks)
        ticks.push_back({{"at", place(axis, tick)}, {"label", axis.label(tick)}});
    return ticks;
}

Json series_view(const Plot& plot, const Series& series, Placer across, Placer down) {
    std::string points;
    for (const Point& point : series.line)
        points += across(plot.x, point.x) + "," + down(plot.y, point.y) + " ";
    Json marks = Json::array();
    for (const Mark& mark : series.marks) {
        const auto& interval = mark.y_interval;
        marks.push_back({{"x", across(plot.x, mark.at.x)},
                         {"y", down(plot.y, mark.at.y)},
                         {"tip", mark.tip},
                         {"low", interval ? down(plot.y, interval->low) : ""},
                         {"high", interval ? down(plot.y, interval->high) : ""}});
    }
    return {{"label", series.label},
            {"style", series.style},
            {"points", points},
            {"has_marks", !marks.empty()},
            {"marks", std::move(marks)}};
}

}  // namespace

void Extent::add(double value) {
    if (std::isnan(value)) return;
    value = std::clamp(value, -largest_plotted, largest_plotted);
    low = std::min(low, value);
    high = std::max(high, value);
}

Axis Axis::linear(std::string title, Extent extent, Formatter label) {
    const double width = std::max({extent.high - extent.low, 0.01 * std::abs(extent.high), 1e-9});
    const double low = extent.low == 0 ? 0 : extent.low - margin_share * width;
    const double high = std::max(extent.high, extent.low) + margin_share * width;
    return {std::move(title),
            low,
            high,
            false,
            multiples_between(low, high, round_step((high - low) / most_ticks)),
            std::move(label)};
}

Axis Axis::logarithmic(std::string title, Extent extent, Formatter label) {
    const double least = std::max(extent.low, 1 / largest_plotted);
    const double greatest = std::max(extent.high, least);
    const double margin = std::max(std::pow(greatest / least, margin_share), 1.03);
    const double low = least / margin;
    const double high = greatest * margin;
    return {std::move(title), low, high, true, logarithmic_ticks(low, high), std::move(label)};
}

double Axis::share_of(double value) const {
    if (!(value > low)) return 0;
    if (value >= high) return 1;
    return is_logarithmic ? std::log(value / low) / std::log(high / low)
                          : (value - low) / (high - low);
}

double Axis::value_at(double share) const {
    return is_logarithmic ? low * std::pow(high / low, share) : std::lerp(low, high, share);
}

Json plot_view(const Plot& plot, Placer across, Placer down) {
    Json series = Json::array();
    for (const Series& one : plot.series) {
        if (!one.line.empty() || !one.marks.empty())
            series.push_back(series_view(plot, one, across, down));
    }
    return {{"description", plot.description},
            {"x_title", plot.x.title},
            {"y_title", plot.y.title},
            {"x_ticks", ticks_view(plot.x, across)},
            {"y_ticks", ticks_view(plot.y, down)},
            {"series", std::move(series)}};
}

std::string plot_html(const Plot& plot) {
    return render("plot.html", plot_view(plot, percent_across, percent_down));
}

}  // namespace warpjudge
