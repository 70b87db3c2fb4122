#pragma once

#include "scores/change.hpp"
#include "scores/expenses.hpp"
#include "scores/record.hpp"

namespace warpjudge {

/// How an episode counts. Only the first two are scored.
enum class Standing : uint8_t {
    correct,
    failed,
    unfit,  ///< the problem cannot judge a kernel
    error,  ///< of the judge, or of the model's API
    unfinished,
};

std::string_view name_of(Standing standing);

/// Whose verdict it is. The two are never scored together.
enum class Judged : uint8_t { by_warpjudge, by_popcornbench };

std::string_view name_of(Judged judged);

/// Scores go against the reference, a baseline by its name, or by this word the best of them all.
inline constexpr std::string_view best_opponent = "best";

/// All that scores and tables need of an episode, so that a large run fits in memory.
struct EpisodeSummary {
    std::string record;  ///< its file, from the run's folder
    std::string model;   ///< empty if none was asked
    Judged judged = Judged::by_warpjudge;
    std::optional<int> level;
    std::string variant;
    std::optional<int> problem_id;
    std::string problem;  ///< the file's name
    std::string problem_sha256;
    std::optional<int> sample;
    std::string hardware;
    std::string precision;

    Standing standing = Standing::unfinished;
    std::string outcome;   ///< as Episode::outcome
    std::string cause;     ///< the first error's code, or why it ended without a kernel
    std::string message;   ///< the start of that error, or the reason for a refusal
    bool refused = false;  ///< the model or its provider ended it by refusing

    // Only of a correct kernel:
    std::optional<TimedBy> timer;   ///< unset for PopcornBench, which has its own
    std::optional<double> speedup;  ///< against `opponent`
    std::optional<Interval> interval;
    std::string opponent;
    std::vector<std::string> opponents;  ///< that one, or all that it is the best of
    bool is_within_noise = false;        ///< the verdict says "no detectable change"
    bool earns_no_speedup = false;
    bool is_disturbed = false;
    std::optional<double> speed_of_light;
    std::optional<double> time_us;  ///< by the speedup's timer
    std::optional<double> reference_time_us;
    std::optional<double> host_us;
    std::optional<double> call_us;
    std::optional<double> reference_call_us;
    std::string warnings;  ///< their codes, with spaces between

    // Only of a kernel that was judged again:
    std::string recorded;  ///< as `recorded_status`
    std::optional<VerdictChange> change;

    size_t turns = 0;
    size_t tool_calls = 0;
    std::optional<int64_t> tokens;  ///< input and output together
    Expenses expenses;
    double model_s = 0;
    double tool_s = 0;

    bool is_done() const { return standing != Standing::error && standing != Standing::unfinished; }
};

/// The codes of a verdict's warnings, each once.
std::vector<std::string> warnings_of(const Verdict& verdict);

/// Throws std::runtime_error for a field of the wrong type.
EpisodeSummary summarize(const Record& record, std::string record_name,
                         std::string_view against = best_opponent);

}  // namespace warpjudge
