#include "scores/scores.hpp"

#include <algorithm>
#include <map>

namespace warpjudge {
namespace {

using Episodes = std::vector<const EpisodeSummary*>;

void note_conditions(const EpisodeSummary& episode, Conditions& conditions) {
    if (!episode.hardware.empty()) conditions.hardware.insert(episode.hardware);
    if (!episode.precision.empty()) conditions.precisions.insert(episode.precision);
    if (!episode.problem_sha256.empty()) conditions.sources.insert(episode.problem_sha256);
}

Score score_of(const Episodes& episodes, std::optional<ProblemSet> set,
               std::optional<TimedBy> timer) {
    Score score{episodes.front()->model, episodes.front()->judged, std::move(set), {}, {}};
    score.timer = timer;
    std::map<ProblemKey, Attempts> problems;
    for (const EpisodeSummary* episode : episodes) {
        score.tally.add(*episode);
        score.expenses.add(episode->expenses);
        if (!episode->is_done()) continue;
        const ProblemKey problem{
            {episode->level, episode->variant}, episode->problem_id, episode->problem};
        score.problems_run.insert(problem);
        note_conditions(*episode, score.conditions);
        if (episode->standing == Standing::unfit) continue;
        Attempts& attempts = problems[problem];
        attempts.problem = problem;
        note_conditions(*episode, attempts.conditions);
        score.scored_expenses.add(episode->expenses);
        if (++attempts.scored == 1) attempts.best_record = episode->record;
        if (episode->standing != Standing::correct) continue;
        if (++attempts.correct == 1) attempts.best_record = episode->record;
        if (episode->timer && episode->timer != timer) {
            ++score.timed_otherwise;
            attempts.has_other_timer = true;
            continue;
        }
        if (const std::optional<double> speedup = episode->speedup) {
            score.opponents.insert(episode->opponents.begin(), episode->opponents.end());
            if (!episode->is_disturbed) attempts.speedups.push_back(*speedup);
            const double credited = episode->is_within_noise || episode->earns_no_speedup
                                        ? std::min(*speedup, 1.0)
                                        : *speedup;
            if (credited > attempts.best_speedup()) attempts.best_record = episode->record;
            attempts.credited_speedups.push_back(credited);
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
                          -std::ssize(score.problems_run), score.problems_run, score.conditions);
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
    for (const Score& score : scores) most = std::max(most, usual_attempts(score.problems));
    std::vector<size_t> ks{1, 2, 5, 10, 20, 50, 100};
    std::erase_if(ks, [&](size_t k) { return k >= most; });
    ks.push_back(most);
    return ks;
}

}  // namespace

Estimates estimates_of(std::span<const Attempts> problems, std::span<const size_t> ks) {
    const Estimator estimator;
    Estimates estimates;
    for (const double p : usual_fast_p) estimates.fast[p] = estimator.fast_p(problems, p);
    estimates.geometric_mean_speedup = estimator.geometric_mean_speedup(problems);
    estimates.mean_speed_of_light = estimator.mean_speed_of_light(problems);
    for (const size_t k : ks) {
        estimates.pass_at[k] = estimator.pass_at_k(problems, k);
        estimates.speedup_at[k] = estimator.speedup_at_k(problems, k);
    }
    return estimates;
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

bool has_unlike_runs(std::span<const Score> scores) {
    const auto differ = [](const Score& a, const Score& b) {
        return a.set == b.set && a.judged == b.judged && a.timer == b.timer && a.group != b.group;
    };
    return std::ranges::adjacent_find(scores, differ) != scores.end();
}

bool has_both_timers(std::span<const Score> scores) {
    return std::ranges::count(scores, TimedBy::call, &Score::timer) > 0 &&
           std::ranges::count(scores, TimedBy::device, &Score::timer) > 0;
}

std::vector<std::span<const Score>> by_judge_and_timer(std::span<const Score> models) {
    std::vector<std::span<const Score>> parts;
    while (!models.empty()) {
        const auto other = std::ranges::find_if(models, [&](const Score& score) {
            return score.judged != models.front().judged || score.timer != models.front().timer;
        });
        parts.emplace_back(models.begin(), other);
        models = {other, models.end()};
    }
    return parts;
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
    for (auto* some : {&scores.models, &scores.levels}) {
        for (Score& one : *some) one.estimates = estimates_of(one.problems, scores.ks);
    }
    return scores;
}

}  // namespace warpjudge
