#include <cmath>
#include <functional>

#include "verdict/timing.hpp"

namespace warpjudge {
namespace {

template <class Item, class Part>
auto parts_of(const std::vector<Item>& items, const Part& part) {
    std::vector<std::remove_cvref_t<std::invoke_result_t<Part, const Item&>>> parts;
    parts.reserve(items.size());
    for (const Item& item : items) parts.push_back(std::invoke(part, item));
    return parts;
}

double mean_of(const std::vector<double>& values) {
    double sum_of_logarithms = 0;
    for (const double value : values) sum_of_logarithms += std::log(value);
    return std::exp(sum_of_logarithms / static_cast<double>(values.size()));
}

Speedup mean_of(const std::vector<Speedup>& speedups) {
    const std::vector<Interval> intervals = parts_of(speedups, &Speedup::interval);
    return {mean_of(parts_of(speedups, &Speedup::ratio)),
            {mean_of(parts_of(intervals, &Interval::low)),
             mean_of(parts_of(intervals, &Interval::high))}};
}

HostTimes mean_of(const std::vector<HostTimes>& times) {
    return {mean_of(parts_of(times, &HostTimes::candidate_us)),
            mean_of(parts_of(times, &HostTimes::reference_us))};
}

/// Unset if any is, since a mean of the others would be about another problem.
template <class Figure>
std::optional<Figure> mean_of(const std::vector<std::optional<Figure>>& figures) {
    if (!std::ranges::all_of(figures, &std::optional<Figure>::has_value)) return std::nullopt;
    return mean_of(parts_of(figures, [](const auto& figure) { return figure.value(); }));
}

/// Blocks belong to one workload, so the mean has none.
Times mean_of(const std::vector<Times>& all) {
    Times mean;
    mean.median_us = mean_of(parts_of(all, &Times::median_us));
    mean.iqr_us = mean_of(parts_of(all, &Times::iqr_us));
    for (const Times& times : all) mean.calls += times.calls;
    return mean;
}

Race mean_of(const std::vector<Race>& races) {
    return {mean_of(parts_of(races, &Race::candidate)), mean_of(parts_of(races, &Race::reference)),
            mean_of(parts_of(races, &Race::speedup))};
}

using NamedRatios = std::map<std::string, TimeRatio>;

NamedRatios mean_of(const std::vector<NamedRatios>& all) {
    NamedRatios means;
    for (const auto& entry : all.front()) {
        const std::string& name = entry.first;
        if (!std::ranges::all_of(all, [&](const auto& one) { return one.contains(name); }))
            continue;
        const auto ratios = parts_of(all, [&](const auto& one) { return one.at(name); });
        means[name] = {mean_of(parts_of(ratios, &TimeRatio::speedup)),
                       mean_of(parts_of(ratios, &TimeRatio::candidate_us)),
                       mean_of(parts_of(ratios, &TimeRatio::opponent_us)), entry.second.cached};
    }
    return means;
}

}  // namespace

Timing geometric_mean(const std::vector<Timing>& timings) {
    if (timings.size() == 1) return timings.front();
    Timing mean;
    mean.call = mean_of(parts_of(timings, &Timing::call));
    // A workload without work for the GPU counts by its call time, so that none drops out.
    if (std::ranges::count(timings, TimedBy::device, &Timing::timer) > 0) {
        mean.timer = TimedBy::device;
        mean.device = mean_of(parts_of(timings, &Timing::race));
    }
    mean.host = mean_of(parts_of(timings, &Timing::host));
    mean.change = change_of(mean.race().speedup.value());
    for (const Timing& timing : timings) mean.checked_calls += timing.checked_calls;
    mean.flushes_cache = timings.front().flushes_cache;
    mean.floor_us = mean_of(parts_of(timings, &Timing::floor_us));
    mean.speed_of_light = mean_of(parts_of(timings, &Timing::speed_of_light));
    mean.baselines = mean_of(parts_of(timings, &Timing::baselines));
    mean.passes = mean_of(parts_of(timings, &Timing::passes));
    return mean;
}

}  // namespace warpjudge
