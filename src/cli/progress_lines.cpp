#include "cli/progress_lines.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>

#include "base/text.hpp"
#include "display/verdict_text.hpp"

namespace warpjudge {
namespace {

constexpr auto frame_time = std::chrono::milliseconds(120);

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

ProgressLines::ProgressLines(Terminal terminal) : terminal_(terminal) {
    if (!terminal_.interactive) return;
    animator_ = std::jthread([this](const std::stop_token& stop) { animate(stop); });
}

ProgressLines::~ProgressLines() {
    const std::lock_guard lock(mutex_);
    erase_running_line();
}

void ProgressLines::working(const std::string& stage, const std::string& activity) {
    const std::lock_guard lock(mutex_);
    if (stage != stage_) stage_time_ = {};
    stage_ = stage;
    activity_ = activity;
}

void ProgressLines::finished(const Verdict& verdict) {
    const StageTime& stage = verdict.stages.back();
    const bool passed = verdict.status() == Status::accepted;
    const char* mark = terminal_.interactive ? (passed ? "✓" : "✗") : (passed ? "ok  " : "FAIL");
    const std::string outcome = outcome_of(stage.name, verdict);
    const std::lock_guard lock(mutex_);
    erase_running_line();
    print(fmt::format("  {} {:<8}{:5.1f} s{}\n",
                      terminal_.paint(passed ? Tone::good : Tone::bad, mark), stage.name,
                      stage.elapsed_s,
                      outcome.empty() ? "" : "  " + terminal_.paint(Tone::faint, outcome)));
}

void ProgressLines::animate(const std::stop_token& stop) {
    constexpr std::array frames{"⠋", "⠙", "⠸", "⠴", "⠦", "⠇"};
    constexpr size_t columns_before_activity = 25;
    std::condition_variable_any sleeper;
    std::unique_lock lock(mutex_);
    for (size_t frame = 0; !stop.stop_requested(); ++frame) {
        if (!stage_.empty()) {
            const std::string activity =
                shorten(activity_, terminal_.columns - columns_before_activity);
            print(fmt::format("\r  {} {:<8}{:5.1f} s  {}\x1b[K", frames.at(frame % frames.size()),
                              stage_, stage_time_.elapsed_s(),
                              terminal_.paint(Tone::faint, activity)));
        }
        sleeper.wait_for(lock, stop, frame_time, [] { return false; });
    }
}

void ProgressLines::erase_running_line() {
    if (terminal_.interactive && !stage_.empty()) print("\r\x1b[K");
    stage_.clear();
}

}  // namespace warpjudge
