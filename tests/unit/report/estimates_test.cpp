#include "scores/estimates.hpp"

#include <gtest/gtest.h>

#include <bit>

#include "known_truth.hpp"
#include "scores/comparison.hpp"

namespace warpjudge {
namespace {

/// One sample on each problem.
std::vector<Attempts> solved_of(size_t solved, size_t problems, double speedup = 2) {
    std::vector<Attempts> all(problems, {1, 0, {}, {}});
    std::fill_n(all.begin(), solved, Attempts{1, 1, {speedup}, {}, {speedup}});
    return all;
}

TEST(Estimates, IntervalsHoldAKnownTruth) {
    const known_truth::Trial trial{
        .skill = 0.5, .samples = 3, .problems = 40, .runs = 300, .draws = 199};
    size_t given = 0;
    size_t held = 0;
    for (const known_truth::Coverage& kind : known_truth::coverage(trial)) {
        EXPECT_EQ(kind.given, trial.runs) << kind.name;
        EXPECT_NEAR(kind.percent(), 95, 4) << kind.name;  // three standard errors of so few runs
        given += kind.given;
        held += kind.held;
    }
    EXPECT_NEAR(100.0 * static_cast<double>(held) / static_cast<double>(given), 95, 2);
}

TEST(Estimates, WithOneSampleAShareHasTheJeffreysInterval) {
    // The quantiles of Beta(solved + 1/2, unsolved + 1/2).
    const Interval some = Estimator().fast_p(solved_of(10, 100), 1).interval.value();
    EXPECT_NEAR(some.low, 0.0526, 0.003);
    EXPECT_NEAR(some.high, 0.1701, 0.004);
    const Interval none = Estimator().fast_p(solved_of(0, 25), 1).interval.value();
    EXPECT_EQ(none.low, 0);
    EXPECT_NEAR(none.high, 0.0947, 0.008);
    EXPECT_EQ(Estimator().fast_p(solved_of(25, 25), 1).interval.value().high, 1);
}

TEST(Estimates, TheOrderOfProblemsChangesNoInterval) {
    const known_truth::Trial trial{.skill = 2, .samples = 3};
    std::mt19937_64 generator(trial.seed);
    std::vector<Attempts> problems = known_truth::population(trial, 30, generator)[0];
    const auto widths = [&] {
        std::vector<double> all;
        for (const known_truth::Kind& kind : known_truth::kinds(3)) {
            if (kind.is_paired()) continue;
            const Interval interval = kind.estimate({199}, {problems, {}}).interval.value();
            all.push_back(std::round(1e6 * (interval.high - interval.low)));
        }
        return all;
    };
    const std::vector<double> before = widths();
    std::ranges::shuffle(problems, generator);
    EXPECT_EQ(widths(), before);
}

TEST(Estimates, RepeatedSamplesOfAProblemAddNoCertainty) {
    std::vector<Attempts> once;
    std::vector<Attempts> tenfold;
    for (const double speedup : {0.5, 0.8, 1.1, 1.3, 2.0, 3.0, 4.0}) {
        once.push_back({1, 1, {speedup}, {}});
        tenfold.push_back({10, 10, std::vector(10, speedup), {}});
    }
    EXPECT_NEAR(Estimator().geometric_mean_speedup(once).interval.value().high,
                Estimator().geometric_mean_speedup(tenfold).interval.value().high, 1e-9);
}

TEST(Estimates, NoIntervalIsGivenWhereNoSpreadWasSeen) {
    const Estimate of_equals = Estimator().geometric_mean_speedup(solved_of(20, 20, 1.1));
    EXPECT_NEAR(of_equals.value.value_or(0), 1.1, 1e-12);
    EXPECT_FALSE(of_equals.interval);
    std::vector<Attempts> few;
    for (const double speedup : {1, 2, 3, 4}) few.push_back({1, 1, {speedup}, {}});
    EXPECT_FALSE(Estimator().geometric_mean_speedup(few).interval);
    EXPECT_FALSE(Estimator().speedup_at_k(few, 2).value);
}

TEST(Estimates, SpeedupAtKIsTheMeanOverAllSubsets) {
    const std::vector<double> speedups{3, 0.5, 1.5, 3, 8};
    constexpr unsigned attempts = 7;  // two failed
    const std::vector<Attempts> problem{{attempts, speedups.size(), speedups, {}, speedups}};
    for (int k = 1; k <= static_cast<int>(attempts); ++k) {
        double subsets = 0;
        double logarithms = 0;
        for (unsigned subset = 0; subset < 1U << attempts; ++subset) {
            if (std::popcount(subset) != k) continue;
            double best = 1;
            for (size_t i = 0; i < speedups.size(); ++i) {
                if ((subset >> i & 1U) != 0) best = std::max(best, speedups[i]);
            }
            ++subsets;
            logarithms += std::log(best);
        }
        EXPECT_NEAR(speedup_at_k(problem, k).value_or(0), std::exp(logarithms / subsets), 1e-12);
    }
    EXPECT_EQ(speedup_at_k(solved_of(0, 3), 1), 1);
    EXPECT_FALSE(speedup_at_k(std::vector<Attempts>{{1, 1, {}, {}}}, 1)) << "it was not timed";
}

/// Of problems `from` to `to`, it is twice as fast on those below `solved`.
void add_model_run(const std::string& model, int from, int to, int solved,
                   std::vector<EpisodeSummary>& episodes, TimedBy timer = TimedBy::device) {
    for (int problem = from; problem < to; ++problem) {
        EpisodeSummary& episode = episodes.emplace_back();
        episode.model = model;
        episode.problem_id = problem;
        episode.standing = problem < solved ? Standing::correct : Standing::failed;
        if (problem >= solved) continue;
        episode.speedup = 2;
        episode.timer = timer;
    }
}

TEST(HeadToHead, PairingShowsADifferenceThatTheIntervalsHide) {
    std::vector<EpisodeSummary> episodes;
    add_model_run("wide", 0, 150, 58, episodes);
    add_model_run("narrow", 0, 100, 50, episodes);
    add_model_run("elsewhere", 200, 210, 205, episodes);
    add_model_run("on the CPU", 0, 100, 50, episodes, TimedBy::call);
    const Scores scores = score(episodes);
    const std::vector<HeadToHead> comparisons = compare_models(scores.models);
    ASSERT_EQ(comparisons.size(), 1);
    const HeadToHead& pair = comparisons[0];
    EXPECT_EQ(pair.model->model + pair.versus->model, "widenarrow");
    EXPECT_EQ(std::tuple(pair.problems, pair.ahead, pair.behind), std::tuple(100, 8, 0));
    EXPECT_NEAR(pair.fast_1.value.value_or(0), 0.08, 1e-12);
    EXPECT_NEAR(pair.speedup_at_1.value.value_or(0), std::pow(2, 0.08), 1e-12);
    EXPECT_TRUE(pair.fast_1.rules_out(0));
    EXPECT_FALSE(pair.versus->estimates.fast.at(1).rules_out(0.58));
    EXPECT_NEAR(compare_models(scores.models, "wide").at(0).fast_1.value.value_or(0), -0.08, 1e-12);
    EXPECT_THROW(compare_models(scores.models, "absent"), Rejection);
}

TEST(HeadToHead, ManyModelsAreEachComparedWithTheBest) {
    std::vector<EpisodeSummary> episodes;
    for (int solved = 0; solved <= 8; ++solved)
        add_model_run(std::to_string(solved), 0, 8, solved, episodes);
    const Scores scores = score(episodes);
    const std::vector<HeadToHead> comparisons = compare_models(scores.models);
    EXPECT_EQ(comparisons.size(), 8);
    for (const HeadToHead& pair : comparisons) EXPECT_EQ(pair.versus->model, "8");
}

}  // namespace
}  // namespace warpjudge
