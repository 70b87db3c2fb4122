#include "cli/progress_lines.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.hpp"
#include "display/verdict_text.hpp"

namespace warpjudge {
namespace {

std::string describe_machine(const Hardware& hardware, const std::string& torch) {
    const std::string cores = hardware.gpu ? "" : ", " + count_of(hardware.cpu_cores, "core");
    return fmt::format("{} ({}{}), torch {}", hardware.device, hardware.name(), cores, torch);
}

std::string describe_builds(const std::vector<BuildSummary>& builds) {
    std::vector<std::string> parts;
    parts.reserve(builds.size());
    for (const BuildSummary& build : builds) {
        parts.push_back(describe_build(build));
    }
    return shorten(fmt::to_string(fmt::join(parts, ", ")), 70);
}

/// What the stage that has just ended found.
std::string outcome_of(const std::string& stage, const Verdict& verdict) {
    if (stage == "start" && verdict.hardware && verdict.versions.torch) {
        return describe_machine(*verdict.hardware, *verdict.versions.torch);
    }
    if (stage == "build") return describe_builds(verdict.builds);
    if ((stage == "check" || stage == "probe" || stage == "guard") && verdict.correctness) {
        return fmt::format("{} of {} right", verdict.correctness->trials_passed,
                           count_of(verdict.correctness->trials, "trial"));
    }
    if (stage == "time" && verdict.timing) {
        const Times& times = verdict.timing->race().candidate;
        const std::string blocks =
            times.block_us.empty() ? "" : " in " + count_of(times.block_us.size(), "block");
        return fmt::format("{}{}, {} checked", count_of(times.calls, "call"), blocks,
                           verdict.timing->checked_calls);
    }
    return "";
}

}  // namespace

void ProgressLines::working(const std::string& stage, const std::string& activity) {
    line_.show(stage, activity);
}

void ProgressLines::waiting(const std::string& stage, int pid) {
    if (pid != 0) waited_for_ = pid;
    Progress::waiting(stage, pid);
}

void ProgressLines::finished(const Verdict& verdict) {
    const StageTime& stage = verdict.stages.back();
    const bool passed = verdict.is_accepted();
    const char* mark = terminal_.interactive ? (passed ? "✓" : "✗") : (passed ? "ok  " : "FAIL");
    std::string outcome = outcome_of(stage.name, verdict);
    if (const int pid = std::exchange(waited_for_, 0); pid != 0)
        outcome = trim(fmt::format("{} (with a wait for process {})", outcome, pid));
    line_.replace_with(fmt::format(
        "  {} {:<8}{:5.1f} s{}\n", terminal_.paint(passed ? Tone::good : Tone::bad, mark),
        stage.name, stage.elapsed_s,
        outcome.empty() ? "" : "  " + terminal_.paint(Tone::faint, outcome)));
}

}  // namespace warpjudge
