#include "display/verdict_text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>

#include "base/text.hpp"
#include "display/workload_text.hpp"

namespace warpjudge {
namespace {

/// Empty unless a baseline beats the reference.
std::string against_best(const Timing& timing) {
    const auto [name, speedup] = timing.against_best();
    if (name == reference_name) return "";
    switch (change_of(speedup)) {
        case Change::faster:
            return fmt::format(", {:.2f}x as fast as {}", speedup.ratio, printable(name));
        case Change::slower:
            return fmt::format(", {:.2f}x as slow as {}", 1 / speedup.ratio, printable(name));
        default: return ", level with " + printable(name);
    }
}

std::string describe_speed(const Speedup& speedup) {
    switch (change_of(speedup)) {
        case Change::faster: return fmt::format("{:.2f}x as fast as the reference", speedup.ratio);
        case Change::slower:
            return fmt::format("{:.2f}x as slow as the reference", 1 / speedup.ratio);
        default: return "no detectable difference in speed";
    }
}

std::string headline(const Verdict& verdict, const Terminal& terminal) {
    std::string status(name_of(verdict.status));
    std::transform(status.begin(), status.end(), status.begin(),
                   [](char c) { return c == '_' ? ' ' : static_cast<char>(std::toupper(c)); });
    const int exit_code = exit_code_of(verdict.status);
    const Tone tone = exit_code == 0 ? Tone::good : exit_code == 1 ? Tone::bad : Tone::caution;
    return fmt::format("{}  {}\n", terminal.paint(tone, status),
                       terminal.paint(Tone::strong, gist_of(verdict)));
}

std::string row(std::string_view label, std::string_view candidate, std::string_view reference,
                std::string_view speedup = "") {
    std::string line = fmt::format("  {:<13}{:<19}{:<19}{}", label, candidate, reference, speedup);
    return line.erase(line.find_last_not_of(' ') + 1);
}

std::string race_row(std::string_view label, const Race& race, bool with_interval = true) {
    const auto cell = [](const Times& times) {
        const double spread = times.median_us > 0 ? times.iqr_us / 2 / times.median_us : 0;
        return fmt::format("{} ±{:.1f}%", format_duration(times.median_us), 100 * spread);
    };
    return row(label, cell(race.candidate), cell(race.reference),
               race.speedup ? format_speedup(*race.speedup, with_interval) : "") +
           "\n";
}

std::string ratio_row(std::string_view label, const TimeRatio& ratio) {
    return row(label, format_duration(ratio.candidate_us), format_duration(ratio.opponent_us),
               format_speedup(ratio.speedup)) +
           "\n";
}

std::string further_races(const Timing& timing) {
    std::string rows;
    for (const char* pass : {"forward", "backward"}) {
        if (timing.passes.contains(pass)) rows += ratio_row(pass, timing.passes.at(pass));
    }
    for (const auto& [name, ratio] : timing.baselines)
        rows += ratio_row(fmt::format("vs {} ", printable(name)), ratio);
    return rows;
}

/// The time that gives the speedup comes first.
std::string time_rows(const Timing& timing) {
    if (timing.timer == TimedBy::call) {
        return race_row("call time", timing.call) +
               (timing.device ? race_row("device time", *timing.device) : "");
    }
    std::string rows = race_row("device time", timing.race());
    if (const auto& host = timing.host) {
        rows += row("host time", format_duration(host->candidate_us),
                    format_duration(host->reference_us)) +
                "\n";
    }
    return rows + race_row("call time", timing.call, false);  // sampled too briefly for an interval
}

std::string floor_row(const Timing& timing) {
    if (!timing.speed_of_light) return "";
    return row("floor", format_duration(timing.floor_us.value_or(0)),
               fmt::format("so it runs at {} of the speed of light",
                           format_percent(*timing.speed_of_light))) +
           "\n";
}

std::string figures(const Verdict& verdict, const Timing& timing, const Memory& memory,
                    const Terminal& terminal) {
    const auto bytes = [](int64_t count) { return format_bytes(static_cast<double>(count)); };
    const auto is_timed = [](const WorkloadResult& one) { return one.timing.has_value(); };
    const size_t timed = std::ranges::count_if(verdict.workloads, is_timed);
    const std::string inputs = timed > 1
                                   ? fmt::format("{} workloads, as their geometric mean", timed)
                                   : printable(fmt::to_string(fmt::join(timing.inputs, ", ")));
    const bool many_blocks =
        timing.race().candidate.block_us.size() >= fewest_values_for_99_percent;
    const char* speedup = timed > 1     ? "speedup (interval)"
                          : many_blocks ? "speedup (99% interval)"
                                        : "speedup (range)";
    return terminal.paint(Tone::faint, row("", "candidate", "reference", speedup)) + "\n" +
           time_rows(timing) + further_races(timing) + floor_row(timing) +
           row("peak memory", bytes(memory.candidate.peak_bytes),
               bytes(memory.reference.peak_bytes)) +
           "\n" + row("timed on", shorten(inputs, 200), "") + "\n";
}

std::string accuracy(const Correctness& all) {
    if (!all.max_abs_error || !all.worst) return "";
    if (all.max_abs_error == 0 && all.wrong_elements == 0)
        return row("error", "none, in " + count_of(all.elements, "element"), "") + "\n";
    const auto pair = [](const char* label, std::optional<double> largest,
                         std::optional<double> mean) {
        return row(label, fmt::format("max {:.2e}", largest.value()),
                   fmt::format("mean {:.2e}", mean.value())) +
               "\n";
    };
    const WorstError& worst = *all.worst;
    const double share = worst.share_of_allowed.value_or(0);
    const std::string extent =
        !worst.share_of_allowed ? "which is not finite, or must match exactly"
        : share > 1             ? fmt::format("at {:.3g} times the allowed error", share)
                                : fmt::format("at {} of the allowed error", format_percent(share));
    return pair("abs. error", all.max_abs_error, all.mean_abs_error) +
           pair("rel. error", all.max_rel_error, all.mean_rel_error) +
           row("worst", printable(worst.place()) + ", " + extent, "") + "\n";
}

std::string further_rows(const Verdict& verdict) {
    std::string rows;
    if (const auto& shares = verdict.time_shares) {
        rows += row("kernel time",
                    fmt::format("{:.0f}% its own, {:.0f}% vendor libraries, {:.0f}% PyTorch",
                                100 * shares->own, 100 * shares->vendor, 100 * shares->pytorch),
                    "") +
                "\n";
    }
    for (const StressResult& result : verdict.stress) {
        rows += row(result.tier,
                    fmt::format("{} with {}", name_of(result.status),
                                printable(shorten(result.changes, 200))),
                    "") +
                "\n";
    }
    if (verdict.saved_failure)
        rows += row("saved in", printable(*verdict.saved_failure), "") + "\n";
    return rows;
}

std::string describe(const Finding& finding, const Terminal& terminal) {
    const Severity severity = finding.severity;
    if (severity == Severity::note)
        return terminal.paint(Tone::faint, terminal.paragraph(finding.message, 0));
    std::string text = terminal.paint(severity == Severity::error ? Tone::bad : Tone::caution,
                                      fmt::format("{} {}", name_of(severity), finding.code));
    if (const auto& at = finding.location) {
        text += fmt::format(" at {}:{}", printable(at->path), at->line);
        if (!contains(finding.message, "\n    " + at->text))
            text += "\n    " + terminal.paint(Tone::faint, printable(at->text));
    }
    return text + "\n" + terminal.paragraph(finding.message, 2) +
           terminal.paragraph("Fix: " + finding.fix, 2) + "\n";
}

std::string kernel_table(const std::vector<KernelResources>& kernels, const Terminal& terminal) {
    if (kernels.empty()) return "";
    constexpr auto layout = "  {:<7}{:>9}{:>10}{:>8}{:>8}  {}";
    std::string table = terminal.paint(Tone::faint, fmt::format(layout, "", "registers", "shared",
                                                                "stack", "spills", "kernel")) +
                        "\n";
    for (const KernelResources& kernel : kernels) {
        const std::string name =
            shorten(printable(kernel.name), std::max<size_t>(terminal.columns, 80) - 50);
        const std::string line = fmt::format(
            layout, kernel.architecture, kernel.registers, format_bytes(kernel.shared_bytes),
            format_bytes(kernel.stack_bytes), format_bytes(kernel.spill_store_bytes), name);
        table += (kernel.spill_store_bytes > 0 ? terminal.paint(Tone::caution, line) : line) + "\n";
    }
    return table;
}

std::string why_slow(const BuildSummary& build, const Terminal& terminal) {
    if (!build.fallback_reason || !build.library) return "";
    const std::string text =
        fmt::format("{} could not take the fastest build: {}", build.name, *build.fallback_reason);
    return terminal.paint(Tone::faint, terminal.paragraph(text, 0));
}

}  // namespace

std::string gist_of(const Verdict& verdict) {
    switch (verdict.status) {
        case Status::accepted:
            if (!verdict.timing) return "it passed every check";
            return describe_speed(verdict.speedup().value()) + against_best(*verdict.timing) +
                   (verdict.timing->timer == TimedBy::device ? ", in device time" : "");
        case Status::wrong: return "the output differs from the reference's";
        case Status::unsound: return "the values are right, but it breaks a rule";
        case Status::build_failed: return "the candidate could not be loaded";
        case Status::crashed: return "the candidate failed while it ran";
        case Status::timed_out: return "the candidate ran out of time";
        case Status::too_slow: return "it is right, but not as fast as was asked";
        case Status::bad_input: return "nothing was judged";
        case Status::bad_problem: return "the problem cannot judge this candidate";
        default: return "the fault is the judge's or the machine's";
    }
}

std::string figures_to_text(const Verdict& verdict, const Terminal& terminal) {
    std::string table = workload_table(verdict.workloads, terminal);
    if (!table.empty()) table += "\n";
    if (verdict.timing && verdict.memory)
        table += figures(verdict, *verdict.timing, *verdict.memory, terminal);
    if (verdict.correctness) table += accuracy(*verdict.correctness);
    return table + further_rows(verdict);
}

std::string findings_to_text(const std::vector<Finding>& findings, const Terminal& terminal) {
    std::string text;
    for (const Finding& finding : findings) text += describe(finding, terminal);
    return text;
}

std::string describe_build(const BuildSummary& build) {
    if (!build.library) return printable(build.name) + " failed";
    return fmt::format("{} {} ({})", printable(build.name),
                       build.outcome == "cached" ? "from the cache" : "compiled",
                       build.rung.value_or(""));
}

std::string builds_to_text(const Verdict& verdict, const Terminal& terminal) {
    std::string text;
    for (const BuildSummary& build : verdict.builds) {
        text += fmt::format("{} in {:.1f} s\n", terminal.paint(Tone::strong, describe_build(build)),
                            build.elapsed_s);
        text += why_slow(build, terminal) + kernel_table(build.kernels, terminal) + "\n";
    }
    if (!verdict.is_accepted()) text += headline(verdict, terminal) + "\n";
    for (const Finding& finding : verdict.findings) text += describe(finding, terminal);
    return trim(text) + "\n";
}

std::string audit_to_text(const Verdict& verdict, const Terminal& terminal) {
    const Status status = verdict.status;
    const bool is_fit = status == Status::accepted;
    const char* word = is_fit ? "FIT  " : status == Status::bad_problem ? "UNFIT" : "ERROR";
    const Tone tone = !is_fit ? Tone::bad : verdict.findings.empty() ? Tone::good : Tone::caution;
    std::string text =
        terminal.paint(tone, word) + "  " + printable(verdict.problem.value().path) + "\n";
    return text + findings_to_text(verdict.findings, terminal);
}

std::string to_text(const Verdict& verdict, const Terminal& terminal) {
    const std::string table = figures_to_text(verdict, terminal);
    std::string text =
        "\n" + headline(verdict, terminal) + "\n" + (table.empty() ? "" : table + "\n");
    for (const Finding& finding : verdict.findings) text += describe(finding, terminal);
    for (const BuildSummary& build : verdict.builds) text += why_slow(build, terminal);
    if (!verdict.seed || verdict.stages.empty()) return text;
    const std::string footer = fmt::format("Judged in {:.1f} s. To repeat it, pass --seed {}",
                                           verdict.elapsed_s, *verdict.seed);
    return text + terminal.paint(Tone::faint, footer) + "\n";
}

}  // namespace warpjudge
