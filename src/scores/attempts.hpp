#pragma once

// What a model did on each problem, and the scores that follow. docs/report.md defines each.

#include <optional>
#include <set>
#include <span>
#include <string>
#include <tuple>
#include <vector>

namespace warpjudge {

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

/// What else must be equal for two results to be compared. Each set leaves out what is unknown.
struct Conditions {
    std::set<std::string> hardware;
    std::set<std::string> precisions;
    std::set<std::string> sources;  ///< the problems' hashes

    auto operator<=>(const Conditions&) const = default;

    /// Equal, as far as both are known.
    bool agrees_with(const Conditions& other) const;
};

/// The scored episodes of one model on one problem.
struct Attempts {
    size_t scored = 0;
    size_t correct = 0;
    std::vector<double> speedups;  ///< of those correct ones that were timed undisturbed
    std::vector<double> speeds_of_light;
    /// Of all that were timed, and at most 1 where the verdict detected no change. fast_p counts
    /// these.
    std::vector<double> credited_speedups = {};
    ProblemKey problem = {};
    Conditions conditions = {};
    std::string best_record = {};  ///< the fastest, or else the first correct one, or the first
    bool has_other_timer = false;  ///< a correct one has its speedup in another row

    /// Those that are correct and, for `p` above 0, more than `p` times as fast.
    size_t count_above(double p) const;
    double share_above(double p) const;

    /// The greatest credited one.
    std::optional<double> best_speedup() const;

    // These two are means over every choice of `k` attempts, which makes them unbiased for `k` new
    // ones. With fewer attempts they take them all, which errs low.
    double chance_of_one_correct(size_t k) const;
    /// The reference is kept, at 1x, unless an attempt is faster.
    double log_of_best_speedup(size_t k) const;
};

/// Whether there are correct kernels and none was timed, so that nothing is known of speed.
bool are_untimed(std::span<const Attempts> problems);

/// The share of a problem's attempts that are correct and more than `p` times as fast, averaged
/// over the problems. Empty with no problems, and for `p` above 0 if they are untimed.
std::optional<double> fast_p(std::span<const Attempts> problems, double p);

/// The most attempts that over half of the problems have.
size_t usual_attempts(std::span<const Attempts> problems);

/// The chance that one of `k` attempts is correct, averaged over all the problems, since leaving
/// some out could move it either way. Empty if too many of those attempts are missing.
std::optional<double> pass_at_k(std::span<const Attempts> problems, size_t k);

/// The geometric mean, over the same problems, of the best speedup in `k` attempts.
std::optional<double> speedup_at_k(std::span<const Attempts> problems, size_t k);

// Over the correct attempts that have the figure:
std::optional<double> geometric_mean_speedup(std::span<const Attempts> problems);
std::optional<double> mean_speed_of_light(std::span<const Attempts> problems);

}  // namespace warpjudge
