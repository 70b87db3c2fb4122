#include "tune/tuning_text.hpp"

#include "display/workload_text.hpp"

namespace warpjudge {
namespace {

constexpr int tuning_schema = 1;
constexpr size_t most_ranked_rows = 8;
constexpr size_t most_dropped_rows = 4;  // for each cause

std::string ranked_rows(const Tuning& tuning, const Terminal& terminal) {
    std::string rows;
    size_t place = 0;
    for (const TriedConfiguration& one : tuning.tried) {
        const bool is_as_written = one.values == tuning.as_written;
        if (one.error || !one.speedup || (++place > most_ranked_rows && !is_as_written)) continue;
        rows += fmt::format("  {:>4}  {:<25}{:<7}{}{}\n", place, format_speedup(*one.speedup),
                            one.rounds, printable(one.description),
                            is_as_written ? "  (as written)" : "");
    }
    if (rows.empty()) return "";
    const std::string heading = fmt::format("{:8}{:<25}{:<7}constants", "", "speedup", "round");
    return terminal.paint(Tone::faint, heading) + "\n" + rows + "\n";
}

std::string dropped_rows(const Tuning& tuning, const Terminal& terminal) {
    std::map<std::string, std::vector<const TriedConfiguration*>> by_cause;
    for (const TriedConfiguration& one : tuning.tried) {
        if (one.error) by_cause[one.error->code].push_back(&one);
    }
    std::string rows;
    for (const auto& [code, dropped] : by_cause) {
        rows +=
            terminal.paint(Tone::caution, fmt::format("{} dropped for {}", dropped.size(), code));
        rows += "\n";
        for (size_t at = 0; at < std::min(dropped.size(), most_dropped_rows); ++at)
            rows += "  " + printable(dropped[at]->description) + "\n";
        if (dropped.size() > most_dropped_rows)
            rows += fmt::format("  and {} more\n", dropped.size() - most_dropped_rows);
        rows +=
            terminal.paragraph("The first: " + shorten(dropped.front()->error->message, 400), 2) +
            "\n";
    }
    return rows;
}

}  // namespace

std::string to_text(const Tuning& tuning, const Terminal& terminal) {
    std::string text = ranked_rows(tuning, terminal) + dropped_rows(tuning, terminal);
    if (!tuning.source) return text;
    const size_t tried = tuning.tried.size();
    text += fmt::format("The best of {}{} is {}.\n", count_of(tried, "configuration"),
                        tuning.grid_size > static_cast<double>(tried)
                            ? fmt::format(", drawn from {:.0f},", tuning.grid_size)
                            : "",
                        terminal.paint(Tone::strong, printable(tuning.tried.front().description)));
    for (const auto& [workload, constants] : tuning.exceptions)
        text += fmt::format("On {} it uses {}.\n", printable(workload), printable(constants));
    return text;
}

OrderedJson to_stored(const Tuning& tuning) {
    const auto by_name = [&](const Configuration& values) {
        OrderedJson constants = OrderedJson::object();
        for (size_t at = 0; at < values.size(); ++at) constants[tuning.names.at(at)] = values[at];
        return constants;
    };
    OrderedJson tried = OrderedJson::array();
    for (const TriedConfiguration& one : tuning.tried) {
        OrderedJson json{{"constants", by_name(one.values)}, {"rounds", one.rounds}};
        store_speedup(one.speedup, "", json);
        json["error"] = stored(one.error);
        tried.push_back(std::move(json));
    }
    return {{"schema", tuning_schema},
            {"status", name_of(tuning.verdict.status)},
            {"best", tuning.source ? by_name(tuning.tried.front().values) : OrderedJson()},
            {"exceptions", stored(tuning.exceptions)},
            {"grid_size", tuning.grid_size},
            {"configurations", tried},
            {"verdict", to_stored(tuning.verdict)},
            {"elapsed_s", tuning.elapsed_s}};
}

}  // namespace warpjudge
