#include "report/charts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "report/card.hpp"
#include "scores/table.hpp"

namespace warpjudge {
namespace {

constexpr size_t histogram_bins = 48;
constexpr int roof_steps = 40;

/// Of an axis, where round values need no more digits: "20 µs", "1.5 ms".
std::string duration_label(double time_us) {
    if (time_us < 1e3) return fmt::format("{:.4g} µs", time_us);
    return time_us < 1e6 ? fmt::format("{:.4g} ms", time_us / 1e3)
                         : fmt::format("{:.4g} s", time_us / 1e6);
}

Formatter scaled_label(std::string unit) {
    return [unit = std::move(unit)](double value) { return format_scaled(value, unit); };
}

// ---- Speed by turn ----

std::optional<Mark> speed_mark(const std::optional<Verdict>& verdict, TimedBy timer, size_t turn,
                               const std::string& when) {
    const std::optional<Speedup> speedup = verdict ? verdict->speedup() : std::nullopt;
    if (!speedup || verdict->timing->timer != timer) return std::nullopt;
    Mark mark{{static_cast<double>(turn), speedup->ratio},
              when + ": " + format_speedup(speedup->ratio)};
    mark.y_interval = {speedup->ratio, speedup->ratio};
    mark.y_interval->add(speedup->interval.low);
    mark.y_interval->add(speedup->interval.high);
    return mark;
}

Axis turn_axis(size_t turns) {
    const auto last = static_cast<double>(turns);
    Axis axis{"turn", 0.5, last + 0.5,
              false,  {},  [](double turn) { return fmt::format("{:g}", turn); }};
    for (size_t turn = 1; turn <= turns; turn += (turns + 11) / 12)
        axis.ticks.push_back(static_cast<double>(turn));
    return axis;
}

std::string speed_by_turn_chart(const Episode& episode, TimedBy timer) {
    const size_t turns = episode.turns.size();
    const std::optional<Verdict> last = episode.ending ? episode.ending->verdict : std::nullopt;
    Series timed{"accepted", "c0"};
    Series rejected{"rejected", "bad hollow"};
    Series final{"final verdict", "c2"};
    for (size_t turn = 1; turn <= turns; ++turn) {
        for (const ToolResult& result : episode.turns[turn - 1].results) {
            const std::string when = fmt::format("Turn {}", turn);
            const Status status = result.status().value_or(Status::accepted);
            if (const auto mark = speed_mark(result.verdict, timer, turn, when)) {
                if (turn == turns && stored(result.verdict) == stored(last)) continue;
                timed.line.push_back(mark->at);
                timed.marks.push_back(*mark);
            } else if (status != Status::accepted && status != Status::judge_error) {
                rejected.marks.push_back(
                    {{static_cast<double>(turn), 0}, fmt::format("{}: {}", when, name_of(status))});
            }
        }
    }
    if (const auto mark = speed_mark(last, timer, turns, "Final")) final.marks = {*mark};
    if (timed.marks.empty() && (final.marks.empty() || rejected.marks.empty())) return "";
    Extent speedups{0.9, 1.1};
    for (const Series* series : {&timed, &final}) {
        for (const Mark& mark : series->marks) {
            const Extent interval = mark.y_interval.value_or(Extent{mark.at.y, mark.at.y});
            speedups.add(interval.low);
            speedups.add(interval.high);
        }
    }
    speedups.low /= std::pow(speedups.high / speedups.low, 0.1);  // room for the rejected
    const Axis x = turn_axis(turns);
    return plot_html(
        {"The speedup of each turn's kernel",
         x,
         Axis::logarithmic(fmt::format("speedup in {} time", name_of(timer)), speedups,
                           times_label),
         {{"reference", "c1 dashed", {{x.low, 1}, {x.high, 1}}}, timed, final, rejected}});
}

// ---- Distributions ----

std::vector<double> block_times(const Times& times) {
    std::vector<double> times_us = times.block_us;
    std::erase_if(times_us, [](double time_us) { return !if_measured(time_us); });
    return times_us;
}

std::vector<Point> histogram_outline(std::span<const double> values, const Axis& x) {
    std::array<double, histogram_bins> counts{};
    for (const double value : values) {
        const auto bin = static_cast<size_t>(histogram_bins * x.share_of(value));
        ++counts.at(std::min<size_t>(bin, histogram_bins - 1));
    }
    std::vector<Point> outline;
    double height = 0;
    for (size_t bin = 0; bin <= histogram_bins; ++bin) {
        const double next = bin < histogram_bins ? counts.at(bin) : 0;
        if (next == height) continue;
        const double edge = x.value_at(static_cast<double>(bin) / histogram_bins);
        outline.push_back({edge, height});
        outline.push_back({edge, height = next});
    }
    return outline;
}

// ---- Rooflines ----

/// `amount` is what each side did, in `unit`. `knee` is where the roof turns flat.
Plot roofline_plot(double x, double knee, double amount, const std::string& unit,
                   const std::function<double(double)>& roof_at, std::span<const Timed> sides) {
    Extent across;
    for (const double value : {x / 4, x * 4, knee / 10, knee * 10}) across.add(value);
    Plot plot{"Roofline", Axis::logarithmic("", across, {}), {}, {{"ceiling", "roof"}}};
    Extent rates;
    std::vector<double> places{x, knee};
    for (int i = 0; i <= roof_steps; ++i)
        places.push_back(plot.x.value_at(static_cast<double>(i) / roof_steps));
    std::ranges::sort(places);
    for (const double at : places) {
        plot.series[0].line.push_back({at, roof_at(at)});
        rates.add(roof_at(at));
    }
    for (const Timed& side : sides) {
        const double rate = amount / side.time_us * 1e6;
        const std::string tip = side.label + ", " + format_scaled(rate, unit);
        plot.series.push_back({tip, side.style, {}, {{{x, rate}, tip}}});
        plot.description += ". " + tip;
        rates.add(rate);
    }
    plot.y = Axis::logarithmic(unit, rates, scaled_label(""));
    return plot;
}

}  // namespace

std::string times_label(double ratio) {
    return fmt::format("{:g}x", ratio);
}

std::string speed_by_turn_charts(const Episode& episode) {
    return speed_by_turn_chart(episode, TimedBy::call) +
           speed_by_turn_chart(episode, TimedBy::device);
}

std::string distributions_chart(const Race& race, const std::string& clock) {
    const std::vector<double> candidate_us = block_times(race.candidate);
    const std::vector<double> reference_us = block_times(race.reference);
    if (candidate_us.empty() || reference_us.empty()) return "";
    Extent times;
    for (const double time_us : candidate_us) times.add(time_us);
    for (const double time_us : reference_us) times.add(time_us);
    const Axis x = Axis::logarithmic(clock + " time", times, duration_label);
    const std::vector<Series> series{
        {"candidate", "c0 filled", histogram_outline(candidate_us, x)},
        {"reference", "c1 filled", histogram_outline(reference_us, x)}};
    Extent counts{0, 5};
    for (const Series& side : series) {
        for (const Point& corner : side.line) counts.add(corner.y);
    }
    return plot_html({"Histograms of both sides' " + clock + " times", x,
                      Axis::linear("blocks of calls", counts, scaled_label("")), series});
}

std::string roofline_chart(const ArithmeticRoofline& roofline, std::span<const Timed> sides) {
    if (sides.empty()) return "";
    const auto roof_at = [&](double intensity) {
        return std::min(intensity * roofline.peak_bytes_per_s, roofline.peak_operations_per_s);
    };
    Plot plot = roofline_plot(roofline.operations / roofline.bytes,
                              roofline.peak_operations_per_s / roofline.peak_bytes_per_s,
                              roofline.operations, "FLOP/s", roof_at, sides);
    plot.x.title = "operations a byte";
    plot.x.label = scaled_label("");
    if (roofline.launch_us) {
        const double rate = roofline.operations / *roofline.launch_us * 1e6;
        plot.series.push_back({"this work in one least launch",
                               "guide dashed",
                               {{plot.x.low, rate}, {plot.x.high, rate}}});
    }
    return plot_html(plot);
}

std::string roofline_chart(const MemoryRoofline& roofline, std::span<const Timed> sides) {
    if (sides.empty() || roofline.bandwidths.empty()) return "";
    const auto roof_at = [&](double bytes) {
        double bytes_per_s = roofline.bandwidths.front().y;
        for (const Point& bandwidth : roofline.bandwidths) {
            if (bandwidth.x <= bytes) bytes_per_s = bandwidth.y;
        }
        return std::min(bytes / roofline.launch_us * 1e6, bytes_per_s);
    };
    const double knee_bytes = roofline.bandwidths.front().y * roofline.launch_us / 1e6;
    Plot plot = roofline_plot(roofline.bytes, knee_bytes, roofline.bytes, "B/s", roof_at, sides);
    plot.x.title = "bytes that the problem must move";
    plot.x.label = scaled_label("B");
    plot.series[0].label = "ceiling";
    return plot_html(plot);
}

}  // namespace warpjudge
