#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "report/cards.hpp"
#include "report/charts.hpp"
#include "scores/table.hpp"

namespace warpjudge {
namespace {

constexpr size_t most_workload_label_bytes = 120;

/// An id may be a UUID, which says less than the axes do.
std::string workload_label(const WorkloadResult& workload) {
    std::vector<std::string> axes;
    if (workload.axes.is_object() && !contains(workload.id, "=")) {
        for (const auto& [name, value] : workload.axes.items())
            axes.push_back(name + "=" +
                           (value.is_string() ? value.get<std::string>() : dump(value)));
    }
    return shorten(axes.empty() ? workload.id : joined(axes, " "), most_workload_label_bytes);
}

/// Of the timed tensors, which are listed as "float32[4, 64]". That is a size whatever the axes.
double input_elements(const Timing& timing) {
    double all = 0;
    for (const std::string& input : timing.inputs) {
        const size_t open = input.find('[');
        if (open == std::string::npos || input.starts_with('\'')) continue;
        double elements = 1;
        for (const std::string& size :
             split(input.substr(open + 1, input.find(']') - open - 1), ','))
            elements *= parse_number<double>(trim(size)).value_or(1);
        all += elements;
    }
    return all;
}

/// The reference comes first.
std::vector<std::string> opponents_in(const std::vector<WorkloadResult>& workloads) {
    std::vector<std::string> names{std::string(reference_name)};
    for (const WorkloadResult& workload : workloads) {
        if (!workload.timing) continue;
        for (const auto& [name, ratio] : workload.timing->baselines) {
            if (std::ranges::count(names, name) == 0) names.push_back(name);
        }
    }
    return names;
}

std::optional<Speedup> speedup_against(const std::string& opponent, const Timing& timing) {
    if (opponent == reference_name) return timing.race().speedup;
    const auto found = timing.baselines.find(opponent);
    return found == timing.baselines.end() ? std::nullopt : std::optional(found->second.speedup);
}

/// Workloads of one size may differ in shape, so no line joins the marks.
Series series_against(const std::string& opponent, size_t colour,
                      const std::vector<WorkloadResult>& workloads) {
    Series series{"against " + opponent, fmt::format("c{}", colour % curve_colours)};
    for (const WorkloadResult& workload : workloads) {
        if (!workload.timing) continue;
        const std::optional<Speedup> speedup = speedup_against(opponent, *workload.timing);
        if (!speedup) continue;
        series.marks.push_back({{std::max(input_elements(*workload.timing), 1.0), speedup->ratio},
                                fmt::format("{}: {} against {}", workload_label(workload),
                                            speedup_with_interval(*speedup), opponent),
                                Extent{speedup->interval.low, speedup->interval.high}});
    }
    return series;
}

std::string speedup_by_size_chart(const std::vector<WorkloadResult>& workloads) {
    std::vector<Series> all;
    for (const std::string& opponent : opponents_in(workloads))
        all.push_back(series_against(opponent, all.size(), workloads));
    if (all.front().marks.size() < 2) return "";
    Extent sizes;
    Extent speedups{0.9, 1.1};
    for (const Series& series : all) {
        for (const Mark& mark : series.marks) {
            sizes.add(mark.at.x);
            for (const double end : {mark.y_interval.value().low, mark.y_interval.value().high})
                speedups.add(end);
        }
    }
    const Axis x = Axis::logarithmic("elements in the inputs", sizes,
                                     [](double count) { return format_scaled(count, ""); });
    all.insert(all.begin(), {"", "guide dashed", {{x.low, 1}, {x.high, 1}}});
    return plot_html({"The speedup on each workload, by its size", x,
                      Axis::logarithmic("speedup", speedups, times_label), all});
}

std::string outcome_of(const WorkloadResult& workload) {
    if (workload.error) return spaced(workload.error->code);
    if (!workload.status) return "undecided";
    return workload.status == Status::accepted ? "right" : spaced(name_of(*workload.status));
}

Card workload_table_card(const std::vector<WorkloadResult>& workloads) {
    Card card("Workloads");
    card.make_wide();
    const std::vector<std::string> opponents = opponents_in(workloads);
    std::vector<std::string> headings{"outcome"};
    if (std::ranges::any_of(workloads, [](const auto& one) { return one.timing.has_value(); })) {
        for (const std::string& opponent : opponents) headings.push_back("against " + opponent);
        headings.insert(headings.end(), {"elements", "candidate", "reference"});
    }
    card.set_headings(headings);
    for (const WorkloadResult& workload : workloads) {
        std::vector<std::string> cells{outcome_of(workload)};
        if (const std::optional<Timing>& timing = workload.timing) {
            for (const std::string& opponent : opponents) {
                const std::optional<Speedup> speedup = speedup_against(opponent, *timing);
                cells.push_back(speedup ? speedup_with_interval(*speedup) : "");
            }
            cells.insert(cells.end(), {format_scaled(input_elements(*timing), ""),
                                       format_duration(timing->race().candidate.median_us),
                                       format_duration(timing->race().reference.median_us)});
        }
        cells.resize(headings.size());
        card.add_row(workload_label(workload), cells);
    }
    return card;
}

}  // namespace

std::vector<Card> workload_cards(const std::vector<WorkloadResult>& workloads) {
    Card plot("Speedup by size", "A mark for each workload, with its interval.");
    plot.add_figure(speedup_by_size_chart(workloads));
    return {plot, workload_table_card(workloads)};
}

}  // namespace warpjudge
