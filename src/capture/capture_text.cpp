#include <fmt/ranges.h>

#include "capture/capture.hpp"

namespace warpjudge {
namespace {

constexpr size_t most_left_named = 4;

/// Those down to the last that has a problem or a note.
std::span<const RankedModule> modules_worth_showing(const Capture& capture) {
    std::span<const RankedModule> shown = capture.modules;
    while (shown.size() > 1 && !shown.back().problem && shown.back().notes.empty())
        shown = shown.first(shown.size() - 1);
    return shown;
}

std::string ranking_table(const Capture& capture, const Terminal& terminal) {
    const std::span<const RankedModule> shown = modules_worth_showing(capture);
    size_t width = std::string_view("module").size();
    for (const RankedModule& module : shown) width = std::max(width, module.name.size());
    const auto row = [](const auto&... cells) {
        return fmt::format("{:>7}{:>10}{:>7}{:>7}{:>10}{:>8}{:>9}", cells...);
    };
    const auto share = [&](double time_us) { return format_percent(time_us / capture.parts_us); };
    const std::string heading = fmt::format("  {:<{}}", "module", width) +
                                row("calls", "time", "share", "own", "floor", "saves", "speedup");
    std::string table = terminal.paint(Tone::faint, heading) + "\n";
    for (const RankedModule& module : shown) {
        const char* bound = module.floor_us ? "" : "<";
        const double rest_us = capture.parts_us - module.saving_us;
        table +=
            fmt::format("  {:<{}}", printable(module.name), width) +
            row(module.calls, format_duration(module.time_us), share(module.time_us),
                share(module.own_us), module.floor_us ? format_duration(*module.floor_us) : "?",
                bound + share(module.saving_us),
                rest_us > 0 ? fmt::format("{}{:.2f}x", bound, capture.parts_us / rest_us) : "?") +
            "\n";
    }
    return table;
}

std::string describe_rest(const Capture& capture) {
    const auto unshown = std::span(capture.modules).subspan(modules_worth_showing(capture).size());
    std::vector<std::string> parts;
    const auto add = [&](const std::string& name, double own_us) {
        if (own_us > 0) parts.push_back(name + " " + format_percent(own_us / capture.parts_us));
    };
    double unshown_us = 0;
    for (const RankedModule& module : unshown) unshown_us += module.own_us;
    add(count_of(unshown.size(), "lower-ranked module"), unshown_us);
    double others_us = 0;
    for (size_t place = 0; place < capture.left.size(); ++place) {
        const LeftTime& left = capture.left[place];
        if (place < most_left_named) {
            add(left.name, left.own_us);
        } else {
            others_us += left.own_us;
        }
    }
    add("others", others_us);
    return parts.empty() ? "" : fmt::format("Own time elsewhere: {}.", fmt::join(parts, ", "));
}

}  // namespace

std::string capture_to_text(const Capture& capture, const Terminal& terminal) {
    std::string text = fmt::format(
        "\n{} takes {}{}. Its modules add up to {}.\n\n",
        terminal.paint(Tone::strong, printable(capture.model)), format_duration(capture.model_us),
        capture.hardware.gpu ? " of GPU time" : "", format_duration(capture.parts_us));
    if (!capture.modules.empty()) text += ranking_table(capture, terminal) + "\n";
    text += terminal.paragraph(describe_rest(capture), 2);
    for (const RankedModule& module : capture.modules) {
        for (const std::string& note : module.notes)
            text += terminal.paragraph(module.name + ": " + note, 2);
    }
    for (const std::string& warning : capture.warnings)
        text += terminal.paint(Tone::caution, terminal.paragraph(warning, 2));
    const auto best = std::ranges::find_if(capture.modules,
                                           [](const auto& one) { return one.problem.has_value(); });
    if (best == capture.modules.end()) return text + "\nNo module has a problem.\n";
    return text + fmt::format("\n{} in {}, named as in the table.\n",
                              count_of(capture.problem_count(), "problem"),
                              fs::path(best->problem.value()).parent_path().string());
}

}  // namespace warpjudge
