#include "judge/findings.hpp"

#include <algorithm>
#include <array>

namespace warpjudge {

constexpr std::array<std::string_view, 9> status_names{
    "accepted",  "wrong",     "unsound",     "build_failed", "crashed",
    "timed_out", "bad_input", "bad_problem", "judge_error"};

std::string_view name_of(Status status) {
    return status_names.at(static_cast<size_t>(status));
}

std::optional<Status> status_named(std::string_view name) {
    const auto* found = std::ranges::find(status_names, name);
    if (found == status_names.end()) return std::nullopt;
    return static_cast<Status>(found - status_names.begin());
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

std::string_view name_of(Severity severity) {
    constexpr std::array names{"error", "warning", "note"};
    return names.at(static_cast<size_t>(severity));
}

}  // namespace warpjudge
