#include "scores/scores.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace warpjudge {
namespace {

class Mean {
  public:
    void add(double value) {
        sum_ += value;
        ++count_;
    }
    std::optional<double> value() const {
        if (count_ == 0) return std::nullopt;
        return sum_ / static_cast<double>(count_);
    }

  private:
    double sum_ = 0;
    size_t count_ = 0;
};

double ratio_of(size_t part, size_t whole) {
    return static_cast<double>(part) / static_cast<double>(whole);
}

/// C(n - c, k) / C(n, k), as a product, since the coefficients overflow.
double chance_that_all_fail(const Attempts& problem, size_t k) {
    const size_t failed = problem.scored - problem.correct;
    if (failed < k) return 0;
    double chance = 1;
    for (size_t i = 0; i < k; ++i) chance *= ratio_of(failed - i, problem.scored - i);
    return chance;
}

using Episodes = std::vector<const EpisodeSummary*>;

Score score_of(const Episodes& episodes, std::optional<ProblemSet> set,
               std::optional<TimedBy> timer) {
    Score score{episodes.front()->model, episodes.front()->judged, std::move(set), {}, {}};
    score.timer = timer;
    std::map<ProblemKey, Attempts> problems;
    for (const EpisodeSummary* episode : episodes) {
        score.tally.add(*episode);
        if (!episode->is_done()) continue;
        const ProblemKey problem{
            {episode->level, episode->variant}, episode->problem_id, episode->problem};
        score.problems_run.insert(problem);
        if (episode->standing == Standing::unfit) continue;
        Attempts& attempts = problems[problem];
        ++attempts.scored;
        if (episode->standing != Standing::correct) continue;
        ++attempts.correct;
        if (episode->timer && episode->timer != timer) {
            ++score.timed_otherwise;
            continue;
        }
        if (const std::optional<double> speedup = episode->speedup) {
            score.opponents.insert(episode->opponents.begin(), episode->opponents.end());
            attempts.speedups.push_back(*speedup);
            attempts.credited_speedups.push_back(
                episode->is_within_noise || episode->earns_no_speedup ? std::min(*speedup, 1.0)
                                                                      : *speedup);
        }
        if (episode->speed_of_light) attempts.speeds_of_light.push_back(*episode->speed_of_light);
    }
    for (auto& [problem, attempts] : problems) score.problems.push_back(std::move(attempts));
    return score;
}

/// Episodes that were all untimed get `usual`, so that they are ranked with the others.
std::set<std::optional<TimedBy>> timers_of(const Episodes& episodes, std::optional<TimedBy> usual) {
    if (episodes.front()->judged != Judged::by_warpjudge) return {std::nullopt};
    std::set<std::optional<TimedBy>> timers;
    for (const EpisodeSummary* episode : episodes) {
        if (episode->timer) timers.insert(episode->timer);
    }
    if (timers.empty()) timers.insert(usual);
    return timers;
}

void rank_scores(std::vector<Score>& scores) {
    std::ranges::stable_sort(scores, std::greater(), [](const Score& score) {
        return std::tuple(fast_p(score.problems, 1), fast_p(score.problems, 0),
                          geometric_mean_speedup(score.problems));
    });
    // Device time comes first, and then the group with the most problems.
    const auto group_of = [](const Score& score) {
        return std::tuple(score.set, score.judged, score.timer != TimedBy::device,
                          -std::ssize(score.problems_run), score.problems_run);
    };
    std::ranges::stable_sort(scores, {}, group_of);
    size_t group = 0;
    for (size_t i = 0; i < scores.size(); ++i) {
        if (i == 0 || group_of(scores[i]) != group_of(scores[i - 1])) ++group;
        scores[i].group = group;
    }
}

std::vector<size_t> ks_for(const std::vector<Score>& scores) {
    size_t most = 1;
    for (const Score& score : scores) {
        for (const Attempts& problem : score.problems) most = std::max(most, problem.scored);
    }
    std::vector<size_t> ks{1, 2, 5, 10, 20, 50, 100};
    std::erase_if(ks, [&](size_t k) { return k >= most; });
    ks.push_back(most);
    return ks;
}

}  // namespace

std::optional<double> fast_p(std::span<const Attempts> problems, double p) {
    Mean share;
    size_t correct = 0;
    size_t timed = 0;
    for (const Attempts& problem : problems) {
        const size_t faster = std::ranges::count_if(problem.credited_speedups,
                                                    [&](double speedup) { return speedup > p; });
        share.add(ratio_of(p > 0 ? faster : problem.correct, problem.scored));
        correct += problem.correct;
        timed += problem.speedups.size();
    }
    return p > 0 && correct > 0 && timed == 0 ? std::nullopt : share.value();
}

std::optional<double> pass_at_k(std::span<const Attempts> problems, size_t k) {
    Mean chance;
    for (const Attempts& problem : problems) {
        if (problem.scored >= k) chance.add(1 - chance_that_all_fail(problem, k));
    }
    return chance.value();
}

std::optional<double> geometric_mean_speedup(std::span<const Attempts> problems) {
    Mean logarithm;
    for (const Attempts& problem : problems) {
        for (const double speedup : problem.speedups) logarithm.add(std::log(speedup));
    }
    const std::optional<double> mean = logarithm.value();
    return mean ? std::optional(std::exp(*mean)) : std::nullopt;
}

std::optional<double> mean_speed_of_light(std::span<const Attempts> problems) {
    Mean mean;
    for (const Attempts& problem : problems) {
        for (const double share : problem.speeds_of_light) mean.add(share);
    }
    return mean.value();
}

std::string ProblemSet::label() const {
    if (!level) return variant.empty() ? "no level" : variant;
    return "level " + std::to_string(*level) + (variant.empty() ? "" : ", " + variant);
}

std::string model_label(const std::string& model, Judged judged) {
    return (model.empty() ? "no model" : model) +
           (judged == Judged::by_popcornbench ? " (PopcornBench's verdicts)" : "");
}

std::string Score::label() const {
    return model_label(model, judged);
}

bool Scores::has_several_levels() const {
    return !levels.empty() && levels.front().set != levels.back().set;
}

bool ran_different_problems(std::span<const Score> scores) {
    const auto differ = [](const Score& a, const Score& b) {
        return a.set == b.set && a.judged == b.judged && a.timer == b.timer && a.group != b.group;
    };
    return std::ranges::adjacent_find(scores, differ) != scores.end();
}

bool has_both_timers(std::span<const Score> scores) {
    return std::ranges::count(scores, TimedBy::call, &Score::timer) > 0 &&
           std::ranges::count(scores, TimedBy::device, &Score::timer) > 0;
}

Scores score(std::span<const EpisodeSummary> episodes) {
    using Entrant = std::pair<std::string, Judged>;
    std::map<Entrant, Episodes> by_model;
    std::map<std::pair<ProblemSet, Entrant>, Episodes> by_level;
    std::optional<TimedBy> usual;  // device time, if any kernel has it
    Scores scores;
    for (const EpisodeSummary& episode : episodes) {
        const Entrant entrant(episode.model, episode.judged);
        by_model[entrant].push_back(&episode);
        by_level[{{episode.level, episode.variant}, entrant}].push_back(&episode);
        scores.tally.add(episode);
        usual = std::max(usual, episode.timer);
    }
    for (const auto& [entrant, own] : by_model) {
        for (const auto timer : timers_of(own, usual))
            scores.models.push_back(score_of(own, {}, timer));
    }
    for (const auto& [key, own] : by_level) {
        const auto usual_of_model = *timers_of(by_model.at(key.second), usual).rbegin();
        for (const auto timer : timers_of(own, usual_of_model))
            scores.levels.push_back(score_of(own, key.first, timer));
    }
    rank_scores(scores.models);
    rank_scores(scores.levels);
    scores.ks = ks_for(scores.models);
    return scores;
}

}  // namespace warpjudge
