#include "verdict/finding.hpp"

#include <array>

namespace warpjudge {

Names names_of(Status) {
    static constexpr std::array<std::string_view, 10> names{
        "accepted",  "wrong",    "unsound",   "build_failed", "crashed",
        "timed_out", "too_slow", "bad_input", "bad_problem",  "judge_error"};
    return names;
}

int exit_code_of(Status status) {
    switch (status) {
        case Status::accepted: return 0;
        case Status::bad_input: return 2;
        case Status::bad_problem: return 3;
        case Status::judge_error: return 4;
        default: return 1;
    }
}

Names names_of(Severity) {
    static constexpr std::array<std::string_view, 3> names{"error", "warning", "note"};
    return names;
}

OrderedJson to_stored(const Finding& finding) {
    const std::optional<Location>& at = finding.location;
    OrderedJson json{{"code", finding.code},
                     {"severity", name_of(finding.severity)},
                     {"message", finding.message},
                     {"fix", finding.fix.empty() ? OrderedJson() : OrderedJson(finding.fix)},
                     {"file", at ? OrderedJson(at->path) : OrderedJson()},
                     {"line", at ? OrderedJson(at->line) : OrderedJson()}};
    if (finding.workload) json["workload"] = *finding.workload;
    return json;
}

void from_stored(Field json, Finding& finding) {
    restore(json["code"], finding.code);
    restore(json["severity"], finding.severity);
    restore(json["message"], finding.message);
    restore(json["fix"], finding.fix);
    restore(json["workload"], finding.workload);
    if (json["file"])
        finding.location = {json["file"].text(), json["line"].integer().value_or(0), ""};
}

}  // namespace warpjudge
