#pragma once

#include "scores/scores.hpp"

namespace warpjudge {

/// Scores as people read them, in a terminal or on a page. A figure that is unknown is empty, and
/// a column is left out if it would say nothing.
struct ScoreColumn {
    std::string heading;
    std::string meaning;
    std::vector<std::string> cells;           ///< one for each row
    std::vector<std::string> intervals = {};  ///< of those, in a column of estimates
    std::vector<bool> stands_out = {};        ///< in one of differences: whether a tie is ruled out

    void add(const Estimate& estimate, std::string (*format)(double));
};

/// The headings and the rows, aligned for a terminal.
std::vector<std::string> lines_of(std::span<const ScoreColumn> columns);

/// `k` is that of the pass@k and speedup@k columns, which 1 leaves out.
std::vector<ScoreColumn> score_columns(std::span<const Score> scores, size_t k);

/// Why the scores are in groups. Empty if they are not, or only by their judge or level.
std::string notice_of_groups(std::span<const Score> scores);

/// What the speedups are against. Empty if that is the reference for all.
std::string notice_of_opponents(std::span<const Score> scores);

/// "compile", or "the best of compile and the reference". Empty if nothing was timed.
std::string opponents_label(const Score& score);

/// "device" or "call", or empty.
std::string timer_label(std::optional<TimedBy> timer);

/// "group 2, on 40 problems", with its hardware and precision if the scores differ in those.
std::string group_label(std::span<const Score> scores, const Score& score);

/// The score's label, with its timer if the scores have both.
std::string label_among(std::span<const Score> scores, const Score& score);

/// "42.0%".
std::string format_share(double share);

/// "12,480".
std::string format_count(double count);

/// "1.41x".
std::string format_speedup(double speedup);

/// A row for each model, and under it one for each level if there are several. Empty with no
/// episodes. For a whole run: `to_text(score(read_run(folder).episodes))`.
std::string to_text(const Scores& scores);

}  // namespace warpjudge
