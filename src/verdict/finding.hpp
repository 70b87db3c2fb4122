#pragma once

#include "base/stored.hpp"

namespace warpjudge {

enum class Status : uint8_t {
    accepted,
    wrong,
    unsound,
    build_failed,
    crashed,
    timed_out,
    too_slow,
    bad_input,
    bad_problem,
    judge_error,
};

Names names_of(Status);
int exit_code_of(Status status);

inline bool is_candidates_fault(Status status) {
    return status > Status::accepted && status < Status::bad_input;
}

/// Whether the problem or the judge is at fault, so that the candidate gets no score.
inline bool is_unscored(Status status) {
    return status > Status::bad_input;
}

enum class Severity : uint8_t { error, warning, note };

Names names_of(Severity);

/// A kind of finding. codes.hpp has them all.
struct Code {
    std::string_view name;
    Severity severity = Severity::note;
    Status status = Status::accepted;  ///< that of a verdict whose first error this is
    std::string_view fix;
};

/// A line of the problem or of the candidate.
struct Location {
    std::string path;
    int line = 0;
    std::string text;  ///< not stored
};

struct Finding {
    Finding() = default;
    Finding(const Code& kind, std::string message) : Finding(kind, std::move(message), kind.fix) {}
    Finding(const Code& kind, std::string message, std::string_view fix)
        : code(kind.name),
          severity(kind.severity),
          status(kind.status),
          message(std::move(message)),
          fix(fix) {}

    bool is(const Code& kind) const { return code == kind.name; }

    std::string code;
    Severity severity = Severity::note;
    Status status = Status::accepted;  ///< as its code's, and not stored
    std::string message;
    std::string fix;
    std::optional<Location> location;
    std::optional<std::string> workload;  ///< its id, or a tier of `--stress`
};

OrderedJson to_stored(const Finding& finding);
void from_stored(Field json, Finding& finding);

/// Thrown to end a verdict with an error.
struct Rejection {
    Finding finding;
};

}  // namespace warpjudge
