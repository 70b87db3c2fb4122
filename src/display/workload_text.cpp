#include "display/workload_text.hpp"

#include <cmath>

namespace warpjudge {
namespace {

constexpr size_t longest_label = 48;

std::string outcome_cells(const WorkloadResult& workload, const Terminal& terminal) {
    if (!workload.status) return terminal.paint(Tone::faint, "undecided");
    if (workload.error) return terminal.paint(Tone::bad, workload.error->code);
    if (!workload.timing) return "right";
    const Race& race = workload.timing->race();
    std::string cells = fmt::format("{:<11}{:<11}{:<24}", format_duration(race.candidate.median_us),
                                    format_duration(race.reference.median_us),
                                    race.speedup ? format_speedup(*race.speedup) : "");
    for (const auto& [name, ratio] : workload.timing->baselines)
        cells += fmt::format("{:<{}}", format_speedup(ratio.speedup, false), name.size() + 5);
    return trim(cells);
}

}  // namespace

std::string format_speedup(const Speedup& speedup, bool with_interval) {
    const int decimals = std::max(2, 1 - static_cast<int>(std::floor(std::log10(speedup.ratio))));
    std::string ratio = fmt::format("{:.{}f}x", speedup.ratio, decimals);
    if (!with_interval) return ratio;
    return fmt::format("{0} ({1:.{3}f} to {2:.{3}f})", ratio, speedup.interval.low,
                       speedup.interval.high, decimals);
}

std::string label_of(const WorkloadResult& workload) {
    if (contains(workload.id, "=") || workload.axes.empty()) return workload.id;
    std::string label;
    for (const auto& [name, value] : workload.axes.items())
        label +=
            fmt::format("{}={} ", name, value.is_string() ? value.get<std::string>() : dump(value));
    return trim(label);
}

std::string workload_table(const std::vector<WorkloadResult>& workloads, const Terminal& terminal) {
    if (std::ranges::none_of(workloads, [](const auto& one) { return one.status.has_value(); }))
        return "";
    const auto label = [](const WorkloadResult& one) {
        return shorten(replace_all(printable(label_of(one)), "\n", " "), longest_label);
    };
    size_t width = std::string_view("workload").size();
    std::string heading;
    for (const WorkloadResult& one : workloads) {
        width = std::max(width, label(one).size());
        if (!one.timing || !heading.empty()) continue;
        heading = fmt::format("{:<11}{:<11}{:<24}", "candidate", "reference", "speedup");
        for (const auto& entry : one.timing->baselines)
            heading += fmt::format("vs {}  ", printable(entry.first));
    }
    heading = trim(fmt::format("{:<{}}  {}", "workload", width, heading));
    std::string table = "  " + terminal.paint(Tone::faint, heading) + "\n";
    for (const WorkloadResult& one : workloads)
        table += fmt::format("  {:<{}}  {}\n", label(one), width, outcome_cells(one, terminal));
    return table;
}

}  // namespace warpjudge
