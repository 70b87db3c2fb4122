#pragma once

// From stored measurements to cards. Each throws std::runtime_error for a field of the wrong type.

#include "report/card.hpp"
#include "scores/change.hpp"

namespace warpjudge {

/// Timing, precision, memory and the rest of docs/verdict.md.
std::vector<Card> verdict_cards(const Verdict& verdict);

/// A plot of speedup against size, and a table. Both are empty for a problem that lists none.
std::vector<Card> workload_cards(const std::vector<WorkloadResult>& workloads);

/// Diagnosis, roofline, occupancy, stalls and the rest of docs/profile.md.
std::vector<Card> profile_cards(Field profile);

/// Of a PopcornBench trajectory's `final_result`.
std::vector<Card> trajectory_cards(Field result);

/// What a verdict says that it could not measure, but for what another one says too.
Card notes_card(const Verdict& verdict, const Verdict* told_already = nullptr);

/// Upstream's verdict on a kernel that was judged again, and why ours differs.
Card recorded_card(Field recorded, const std::optional<VerdictChange>& change);

/// "1.36x to 1.46x".
std::string interval_text(const Interval& interval);

/// "1.41x (1.36x to 1.46x)".
std::string speedup_with_interval(const Speedup& speedup);

/// The two columns of most tables.
inline const std::vector<std::string> side_headings{"candidate", "reference"};

}  // namespace warpjudge
