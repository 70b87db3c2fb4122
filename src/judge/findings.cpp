#include "judge/findings.hpp"

#include <array>

namespace warpjudge {

std::string_view name_of(Status status) {
    constexpr std::array names{"accepted",  "wrong",     "unsound",     "build_failed", "crashed",
                               "timed_out", "bad_input", "bad_problem", "judge_error"};
    return names.at(static_cast<size_t>(status));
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
