#pragma once

#include "judge/judge.hpp"
#include "profile/bottleneck.hpp"
#include "profile/hints.hpp"

namespace warpjudge {

struct ProfileOptions {
    CheckOptions check;
    std::optional<std::string> against_path = std::nullopt;  ///< an earlier candidate
    bool disassemble = false;  ///< keep the SASS and PTX, and not only their summary
};

struct Diagnosis {
    std::optional<Bottleneck> bottleneck;
    std::vector<Hint> hints;
    bool at_floor = false;
};

Diagnosis diagnose(const Evidence& evidence);

/// The candidate beside an earlier one, which stands as the reference in these races.
struct Delta {
    JudgedFile earlier;
    Status earlier_status = Status::accepted;
    Timing timing;
    std::optional<Breakdown> earlier_breakdown;

    Change change() const { return change_of(timing.race().speedup.value()); }
};

struct Profile : Judgement {  // NOLINT(bugprone-exception-escape)
    std::optional<Diagnosis> diagnosis;
    std::optional<Delta> delta;
};

/// A verdict, and where the time goes. A candidate that is wrong is profiled all the same. Every
/// failure becomes a finding; only Interrupted is thrown.
Profile profile(Judge& judge, const ProfileOptions& options, Progress& progress);

}  // namespace warpjudge
