#include "cli/progress_lines.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.hpp"
#include "display/verdict_text.hpp"

namespace warpjudge {
namespace {

std::string describe_machine(const Hardware& hardware, const Software& software) {
    const std::string device =
        hardware.gpu ? hardware.gpu->name
                     : fmt::format("{}, {}", hardware.cpu, count_of(hardware.cpu_cores, "core"));
    return fmt::format("{} ({}), torch {}", hardware.device(), device, software.torch);
}

std::string describe_builds(const std::vector<BuildRecord>& builds) {
    std::vector<std::string> parts;
    parts.reserve(builds.size());
    for (const BuildRecord& build : builds) {
        parts.push_back(describe_build(build));
    }
    return shorten(fmt::to_string(fmt::join(parts, ", ")), 70);
}

/// What the stage that has just ended found.
std::string outcome_of(const std::string& stage, const Verdict& verdict) {
    if (stage == "start" && verdict.hardware && verdict.software) {
        return describe_machine(*verdict.hardware, *verdict.software);
    }
    if (stage == "build") return describe_builds(verdict.builds);
    if ((stage == "check" || stage == "probe" || stage == "guard") && verdict.correctness) {
        return fmt::format("{} of {} right", verdict.correctness->trials_passed,
                           count_of(verdict.correctness->trials, "trial"));
    }
    if (stage == "time" && verdict.timing) {
        const Times& times = verdict.timing->call.candidate;
        return fmt::format("{} in {}, {} checked", count_of(times.calls, "call"),
                           count_of(times.block_us.size(), "block"), verdict.timing->checked_calls);
    }
    return "";
}

}  // namespace

void ProgressLines::working(const std::string& stage, const std::string& activity) {
    line_.show(stage, activity);
}

void ProgressLines::finished(const Verdict& verdict) {
    const StageTime& stage = verdict.stages.back();
    const bool passed = verdict.status() == Status::accepted;
    const char* mark = terminal_.interactive ? (passed ? "✓" : "✗") : (passed ? "ok  " : "FAIL");
    const std::string outcome = outcome_of(stage.name, verdict);
    line_.replace_with(fmt::format(
        "  {} {:<8}{:5.1f} s{}\n", terminal_.paint(passed ? Tone::good : Tone::bad, mark),
        stage.name, stage.elapsed_s,
        outcome.empty() ? "" : "  " + terminal_.paint(Tone::faint, outcome)));
}

}  // namespace warpjudge
