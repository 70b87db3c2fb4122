#include "agent/model_text.hpp"

#include <fmt/ranges.h>

#include "base/text.hpp"
#include "display/verdict_text.hpp"
#include "display/workload_text.hpp"

namespace warpjudge {
namespace {

constexpr size_t most_findings_of_a_code = 4;
constexpr size_t most_workload_rows = 8;

bool concerns_kernel(const Finding& finding) {
    return finding.severity != Severity::note && !finding.is(codes::sandbox_incomplete) &&
           !finding.is(codes::gpu_unused) && !finding.is(codes::baseline_wrong);
}

std::string short_workload_table(std::vector<WorkloadResult> workloads) {
    const size_t count = workloads.size();
    if (count <= most_workload_rows) return workload_table(workloads, model_screen);
    std::erase_if(workloads, [](const WorkloadResult& one) { return !one.timing; });
    if (workloads.empty()) return fmt::format("  It is right on all {} workloads.\n", count);
    std::ranges::stable_sort(workloads, {}, [](const WorkloadResult& one) {
        return one.timing.value().against_best().second.ratio;
    });
    workloads.resize(std::min(workloads.size(), most_workload_rows));
    return fmt::format("  It is right on all {} workloads. These have the least speedup:\n{}",
                       count, workload_table(workloads, model_screen));
}

}  // namespace

std::vector<Finding> as_told_to_model(const std::vector<Finding>& findings) {
    // The usual fixes for these speak of the command line.
    static const std::map<std::string_view, std::string> fixes{
        {codes::nothing_built.name, "Triton compiles only in the tools that run the kernel."},
        {codes::needs_gpu.name, "Write it for the CPU."},
        {codes::unreadable_file.name, "Send UTF-8 text of at most 2 MiB."}};
    std::vector<Finding> told;
    std::map<std::string, size_t> counts;
    for (const Finding& finding : findings) {
        if (!concerns_kernel(finding) || ++counts[finding.code] > most_findings_of_a_code) continue;
        Finding& copy = told.emplace_back(finding);
        if (fixes.contains(copy.code)) copy.fix = fixes.at(copy.code);
        const size_t all = std::ranges::count(findings, copy.code, &Finding::code);
        if (counts[copy.code] == most_findings_of_a_code && all > most_findings_of_a_code)
            copy.message +=
                fmt::format("\nAnd {} more of this kind.", all - most_findings_of_a_code);
    }
    return told;
}

std::string findings_for_model(const std::vector<Finding>& findings) {
    return findings_to_text(as_told_to_model(findings), model_screen);
}

std::string figures_for_model(const Verdict& verdict) {
    std::string figures = figures_to_text(verdict, model_screen);
    const std::string table = workload_table(verdict.workloads, model_screen);
    return table.empty() ? figures
                         : replace_all(figures, table, short_workload_table(verdict.workloads));
}

std::string standing_for_model(const Verdict& verdict) {
    const std::optional<Speedup> speedup = verdict.speedup();
    const size_t timed = std::ranges::count_if(
        verdict.workloads, [](const WorkloadResult& one) { return one.timing.has_value(); });
    if (!speedup || (timed < 2 && verdict.timing.value().baselines.empty())) return "";
    std::vector<std::string> races{format_speedup(*speedup, false) + " against the reference"};
    for (const auto& [name, ratio] : verdict.timing.value().baselines)
        races.push_back(format_speedup(ratio.speedup, false) + " against " + printable(name));
    if (timed < 2) return fmt::format("\nSpeedup: {}.\n", fmt::join(races, ", "));
    return fmt::format("\nMean speedup: {}.\n{}", fmt::join(races, ", "),
                       short_workload_table(verdict.workloads));
}

}  // namespace warpjudge
