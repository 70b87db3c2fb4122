#pragma once

// Pure functions from summaries to scores. docs/report.md defines each.

#include <array>
#include <set>
#include <span>

#include "scores/summary.hpp"

namespace warpjudge {

/// The thresholds that KernelBench reports.
inline constexpr std::array usual_fast_p{0.0, 0.5, 0.8, 1.0, 1.5, 2.0};

/// The scored episodes of one model on one problem.
struct Attempts {
    size_t scored = 0;
    size_t correct = 0;
    std::vector<double> speedups;  ///< of those correct ones that were timed
    std::vector<double> speeds_of_light;
    /// As `speedups`, but at most 1 where the verdict detected no change. fast_p counts these.
    std::vector<double> credited_speedups = {};
};

/// The share of a problem's attempts that are correct and more than `p` times as fast, averaged
/// over the problems. Empty with no problems, and for `p` above 0 if correct kernels were all
/// untimed.
std::optional<double> fast_p(std::span<const Attempts> problems, double p);

/// The chance that one of `k` attempts is correct, averaged over the problems that have so many.
std::optional<double> pass_at_k(std::span<const Attempts> problems, size_t k);

// Over the correct attempts that have the figure:
std::optional<double> geometric_mean_speedup(std::span<const Attempts> problems);
std::optional<double> mean_speed_of_light(std::span<const Attempts> problems);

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

/// Ids are unique only within one of these.
struct ProblemSet {
    std::optional<int> level;
    std::string variant;

    auto operator<=>(const ProblemSet&) const = default;

    /// "level 1, popcorn".
    std::string label() const;
};

/// Its level and variant, its id, and its file's name.
using ProblemKey = std::tuple<ProblemSet, std::optional<int>, std::string>;

struct Score {
    std::string model;
    Judged judged = Judged::by_warpjudge;
    std::optional<ProblemSet> set;  ///< unset for all of the model's episodes
    Tally tally;
    std::vector<Attempts> problems;  ///< those with a scored episode
    /// Those, and the unfit ones. Whether a candidate gets far enough to show that its problem is
    /// unfit must not separate two models.
    std::set<ProblemKey> problems_run = {};
    /// From 1. Scores are ranked against each other only within a group, which has one judge, one
    /// timer and the same `problems_run`.
    size_t group = 0;
    /// A model has a score for each timer of its kernels. Each is over all its episodes, and takes
    /// the kernels of the other timer as correct but untimed. Unset for PopcornBench's verdicts,
    /// and if nothing in the run was timed.
    std::optional<TimedBy> timer = std::nullopt;
    size_t timed_otherwise = 0;            ///< the count of those kernels
    std::set<std::string> opponents = {};  ///< each speedup is against the best of these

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
    std::vector<size_t> ks;     ///< for pass@k, rising to the most attempts at one problem

    /// Whether `levels` says more than `models`.
    bool has_several_levels() const;
};

Scores score(std::span<const EpisodeSummary> episodes);

/// Whether two scores of one judge and timer, and of one level if they have any, are in different
/// groups.
bool ran_different_problems(std::span<const Score> scores);

bool has_both_timers(std::span<const Score> scores);

/// As Score::label.
std::string model_label(const std::string& model, Judged judged);

}  // namespace warpjudge
