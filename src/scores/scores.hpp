#pragma once

// Pure functions from summaries to scores. docs/report.md defines each.

#include <array>
#include <map>
#include <set>
#include <span>

#include "scores/estimates.hpp"
#include "scores/summary.hpp"

namespace warpjudge {

/// The thresholds that KernelBench reports.
inline constexpr std::array usual_fast_p{0.0, 0.5, 0.8, 1.0, 1.5, 2.0};

/// Episodes by their standing.
class Tally {
  public:
    void add(const EpisodeSummary& episode) {
        ++counts_.at(static_cast<size_t>(episode.standing));
        refused_ += episode.refused ? 1 : 0;
    }
    /// Each of these has a standing too.
    size_t refused() const { return refused_; }
    size_t of(Standing standing) const { return counts_.at(static_cast<size_t>(standing)); }
    size_t scored() const { return of(Standing::correct) + of(Standing::failed); }
    size_t done() const { return scored() + of(Standing::unfit); }
    size_t all() const { return done() + of(Standing::error) + of(Standing::unfinished); }

  private:
    std::array<size_t, 5> counts_{};
    size_t refused_ = 0;
};

/// A score's figures, with their intervals.
struct Estimates {
    std::map<double, Estimate> fast;  ///< by `usual_fast_p`
    Estimate geometric_mean_speedup;
    Estimate mean_speed_of_light;
    std::map<size_t, Estimate> pass_at;  ///< by `Scores::ks`
    std::map<size_t, Estimate> speedup_at;
};

Estimates estimates_of(std::span<const Attempts> problems, std::span<const size_t> ks);

struct Score {
    std::string model;
    Judged judged = Judged::by_warpjudge;
    std::optional<ProblemSet> set;  ///< unset for all of the model's episodes
    Tally tally;
    std::vector<Attempts> problems;  ///< those with a scored episode, in order
    /// Those, and the unfit ones. Whether a candidate gets far enough to show that its problem is
    /// unfit must not separate two models.
    std::set<ProblemKey> problems_run = {};
    Conditions conditions = {};
    /// From 1. Scores are ranked against each other only within a group, which has one judge, one
    /// timer, and the same `problems_run` and `conditions`.
    size_t group = 0;
    /// A model has a score for each timer of its kernels. Each is over all its episodes, and takes
    /// the kernels of the other timer as correct but untimed. Unset for PopcornBench's verdicts,
    /// and if nothing in the run was timed.
    std::optional<TimedBy> timer = std::nullopt;
    size_t timed_otherwise = 0;            ///< the count of those kernels
    std::set<std::string> opponents = {};  ///< each speedup is against the best of these
    Estimates estimates = {};
    Expenses expenses = {};
    Expenses scored_expenses = {};  ///< which the judge's and the server's faults do not raise

    bool has_baselines() const {
        return opponents.size() > opponents.count(std::string(reference_name));
    }

    /// The model's name, which says so if the verdicts are not ours.
    std::string label() const;
};

struct Scores {
    Tally tally;
    std::vector<Score> models;  ///< by group, and in each the best first: fast_1, fast_0, speedup
    std::vector<Score> levels;  ///< by level and variant, and in each as `models`
    std::vector<size_t> ks;     ///< for pass@k and speedup@k, rising to the most `usual_attempts`

    /// Whether `levels` says more than `models`.
    bool has_several_levels() const;
};

Scores score(std::span<const EpisodeSummary> episodes);

/// Whether two scores of one judge and timer, and of one level if they have any, are in different
/// groups.
bool has_unlike_runs(std::span<const Score> scores);

bool has_both_timers(std::span<const Score> scores);

/// Splits `Scores::models` into those that can be compared, keeping their order.
std::vector<std::span<const Score>> by_judge_and_timer(std::span<const Score> models);

/// As Score::label.
std::string model_label(const std::string& model, Judged judged);

}  // namespace warpjudge
