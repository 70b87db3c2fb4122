#include "scores/scores.hpp"

#include <gtest/gtest.h>

#include <bit>

#include "scores/comparison.hpp"
#include "scores/export.hpp"
#include "scores/table.hpp"

namespace warpjudge {
namespace {

EpisodeSummary attempt_at(int problem, Standing standing, std::optional<double> speedup = {}) {
    EpisodeSummary episode;
    episode.model = "alpha";
    episode.level = 1;
    episode.problem_id = problem;
    episode.standing = standing;
    episode.speedup = speedup;
    return episode;
}

Score only_score(const std::vector<EpisodeSummary>& episodes) {
    return score(episodes).models.at(0);
}

TEST(Scores, FastPIsStrictAndEveryProblemWeighsTheSame) {
    const auto problems =
        only_score({attempt_at(1, Standing::correct, 1), attempt_at(2, Standing::correct, 4),
                    attempt_at(2, Standing::correct, 0.5), attempt_at(2, Standing::failed),
                    attempt_at(2, Standing::failed)})
            .problems;
    EXPECT_EQ(fast_p(problems, 0), 0.75);
    EXPECT_EQ(fast_p(problems, 0.5), 0.625);
    EXPECT_EQ(fast_p(problems, 1), 0.125);
    EXPECT_EQ(fast_p(problems, 4), 0);
    EXPECT_NEAR(geometric_mean_speedup(problems).value_or(0), std::cbrt(2), 1e-12);
    EXPECT_EQ(pass_at_k(problems, 1), 0.75);
    EXPECT_FALSE(pass_at_k(problems, 3)) << "only problem 2 has three attempts";
    const std::vector<Attempts> nearly_eight{{8, 0, {}, {}}, {7, 1, {}, {}}, {7, 0, {}, {}}};
    EXPECT_NEAR(pass_at_k(nearly_eight, 8).value_or(0), 1.0 / 3, 1e-12);
    EXPECT_FALSE(pass_at_k(nearly_eight, 9));
}

TEST(Scores, AProblemWithMoreOrFewerSamplesLeavesNoOtherOut) {
    std::vector<EpisodeSummary> episodes{attempt_at(1, Standing::correct, 4)};
    episodes.insert(episodes.end(), 9, attempt_at(2, Standing::failed));
    episodes.insert(episodes.end(), 2, attempt_at(3, Standing::failed));
    episodes.push_back(attempt_at(4, Standing::correct, 4));
    episodes.push_back(attempt_at(4, Standing::failed));
    const Scores scores = score(episodes);
    EXPECT_EQ(scores.ks, (std::vector<size_t>{1, 2}));
    EXPECT_EQ(scores.models.at(0).estimates.pass_at.at(2).value, 0.5);
    EXPECT_NEAR(scores.models.at(0).estimates.speedup_at.at(2).value.value_or(0), 2, 1e-12);
}

TEST(Scores, OnlyModelsThatMetTheSameConditionsAreRankedAndPaired) {
    for (const auto condition :
         {&EpisodeSummary::hardware, &EpisodeSummary::precision, &EpisodeSummary::problem_sha256}) {
        std::vector episodes{attempt_at(1, Standing::failed), attempt_at(2, Standing::failed),
                             attempt_at(1, Standing::correct, 2), attempt_at(2, Standing::failed)};
        episodes[2].model = episodes[3].model = "beta";
        for (EpisodeSummary& episode : episodes) episode.*condition = "usual";
        EXPECT_FALSE(has_unlike_runs(score(episodes).models));
        episodes[2].*condition = "";
        EXPECT_FALSE(has_unlike_runs(score(episodes).models)) << "it is only unknown";
        EXPECT_EQ(compare_models(score(episodes).models).at(0).problems, 2);
        episodes[2].*condition = "other";
        const Scores scores = score(episodes);
        EXPECT_TRUE(has_unlike_runs(scores.models));
        const HeadToHead pair = compare_models(scores.models).at(0);
        EXPECT_EQ(std::tuple(pair.problems, pair.ahead, pair.behind), std::tuple(1, 0, 0));
    }
}

TEST(Scores, TwoTimersNeverShareAFigureOrARanking) {
    std::vector episodes{attempt_at(1, Standing::correct, 0.5), attempt_at(2, Standing::correct, 4),
                         attempt_at(1, Standing::failed), attempt_at(2, Standing::failed)};
    episodes[0].timer = TimedBy::call;
    episodes[1].timer = TimedBy::device;
    episodes[2].model = episodes[3].model = "never right";
    const Scores scores = score(episodes);
    ASSERT_EQ(scores.models.size(), 3);
    const Score& by_device = scores.models[0];
    const Score& by_call = scores.models[2];
    EXPECT_EQ(by_device.timer, TimedBy::device);
    EXPECT_EQ(geometric_mean_speedup(by_device.problems), 4);
    EXPECT_EQ(geometric_mean_speedup(by_call.problems), 0.5);
    EXPECT_EQ(fast_p(by_device.problems, 0), 1);
    EXPECT_EQ(by_device.timed_otherwise, 1);
    EXPECT_EQ(scores.models[1].group, by_device.group);
    EXPECT_NE(by_call.group, by_device.group);
    EXPECT_FALSE(has_unlike_runs(scores.models));
    EXPECT_NE(to_text(scores).find("ranked apart"), std::string::npos);
}

TEST(Scores, AKernelWithTheOtherTimerDoesNotLoseAComparison) {
    std::vector episodes(3, attempt_at(1, Standing::correct, 8));
    for (EpisodeSummary& episode : episodes) episode.timer = TimedBy::device;
    episodes[1].timer = TimedBy::call;
    episodes[2].model = "slower";
    episodes[2].speedup = 6;
    EXPECT_TRUE(compare_models(score(episodes).models, "").empty());
    episodes[1].timer = TimedBy::device;
    EXPECT_EQ(compare_models(score(episodes).models, "").size(), 1);
}

TEST(Scores, ADisturbedTimingIsInNoMean) {
    std::vector episodes{attempt_at(1, Standing::correct, 2),
                         attempt_at(2, Standing::correct, 357)};
    episodes[1].is_disturbed = true;
    EXPECT_EQ(geometric_mean_speedup(only_score(episodes).problems), 2);
}

TEST(Scores, ASpeedupCountsOnlyIfItIsTheKernelsOwnWork) {
    const auto fast_1 = [](double own_share, std::initializer_list<Code> warnings) {
        Record record;
        Verdict& verdict = record.episode.ending.emplace().verdict.emplace();
        verdict.timing.emplace().call.speedup.emplace().ratio = 3;
        verdict.timing->change = Change::faster;
        verdict.time_shares.emplace().own = own_share;
        for (const Code& code : warnings) verdict.add({code, ""});
        return fast_p(only_score({summarize(record, "one")}).problems, 1);
    };
    EXPECT_EQ(fast_1(0.5, {codes::relies_on_input_structure}), 1);
    EXPECT_EQ(fast_1(0.5, {codes::relies_on_input_structure, codes::timed_inputs_repeat}), 0);
    EXPECT_EQ(fast_1(0.5, {codes::timing_disturbed}), 0);
    EXPECT_EQ(fast_1(0.05, {}), 0);
}

TEST(Scores, PassAtKIsTheShareOfSubsetsWithACorrectAttempt) {
    constexpr unsigned attempts = 7;
    for (size_t correct = 0; correct <= attempts; ++correct) {
        for (int k = 1; k <= static_cast<int>(attempts); ++k) {
            double subsets = 0;
            double passing = 0;
            for (unsigned subset = 0; subset < 1U << attempts; ++subset) {
                if (std::popcount(subset) != k) continue;
                ++subsets;
                passing += (subset & ((1U << correct) - 1)) != 0 ? 1 : 0;
            }
            const std::vector<Attempts> problem{{attempts, correct, {}, {}}};
            EXPECT_NEAR(pass_at_k(problem, k).value_or(-1), passing / subsets, 1e-12);
        }
    }
    const std::vector<Attempts> many{{2000, 1, {}, {}}};
    EXPECT_NEAR(pass_at_k(many, 1000).value_or(0), 0.5, 1e-9);
}

TEST(Scores, WhatIsNotTheModelsFaultIsCountedApart) {
    const Score score =
        only_score({attempt_at(1, Standing::correct, 2), attempt_at(1, Standing::error),
                    attempt_at(2, Standing::unfit), attempt_at(3, Standing::unfinished)});
    EXPECT_EQ(fast_p(score.problems, 1), 1);
    EXPECT_EQ(score.tally.scored(), 1);
    EXPECT_EQ(score.tally.done(), 2);
    EXPECT_EQ(score.tally.all(), 4);
}

TEST(Scores, WhatWasNotMeasuredIsNotZero) {
    EXPECT_FALSE(fast_p(only_score({attempt_at(1, Standing::unfit)}).problems, 0));
    const auto untimed = only_score({attempt_at(1, Standing::correct)}).problems;
    EXPECT_EQ(fast_p(untimed, 0), 1);
    EXPECT_FALSE(fast_p(untimed, 1));
    EXPECT_FALSE(geometric_mean_speedup(untimed));
    EXPECT_FALSE(mean_speed_of_light(untimed));
    EXPECT_EQ(fast_p(only_score({attempt_at(1, Standing::failed)}).problems, 1), 0);
}

TEST(Scores, TheTableRanksModelsAndKeepsLevelsAndJudgesApart) {
    std::vector episodes(4, attempt_at(1, Standing::correct, 3));
    episodes[0] = attempt_at(1, Standing::failed);
    episodes[1].level = 2;  // the same id, and another problem
    episodes[2].model = "\x1b[2Jβ";
    episodes[3].judged = Judged::by_popcornbench;
    EXPECT_EQ(to_text(score(episodes)),
              "model                            correct  fast_1  fast_2  speedup  scored\n"
              "\ngroup 1, on 2 problems:\n"
              "alpha                              50.0%   50.0%   50.0%    3.00x       2\n"
              "  level 1                           0.0%    0.0%    0.0%        -       1\n"
              "  level 2                         100.0%  100.0%  100.0%    3.00x       1\n"
              "\ngroup 2, on 1 problem:\n"
              "[2Jβ                              100.0%  100.0%  100.0%    3.00x       1\n"
              "  level 1                         100.0%  100.0%  100.0%    3.00x       1\n"
              "\ngroup 3, on 1 problem:\n"
              "alpha (PopcornBench's verdicts)   100.0%  100.0%  100.0%    3.00x       1\n"
              "  level 1                         100.0%  100.0%  100.0%    3.00x       1\n"
              "\nThe models ran different problems, or in another precision or on other hardware.\n"
              "Each is ranked only within its group.\n");
}

TEST(Scores, AnUnfitProblemSeparatesNoModels) {
    std::vector episodes{attempt_at(1, Standing::failed), attempt_at(2, Standing::failed),
                         attempt_at(1, Standing::correct, 2), attempt_at(2, Standing::unfit)};
    episodes[2].model = episodes[3].model = "beta";
    const Scores scores = score(episodes);
    EXPECT_FALSE(has_unlike_runs(scores.models));
    EXPECT_EQ(scores.models.at(0).model, "beta");
}

TEST(Csv, TextNeverStartsAFormula) {
    EXPECT_EQ(csv_text_cell("gpt-5 + more"), "gpt-5 + more");
    EXPECT_EQ(csv_text_cell("=1+1"), "'=1+1");
    EXPECT_EQ(csv_text_cell("\r @SUM(A1)"), " '@SUM(A1)");
    EXPECT_EQ(csv_text_cell("a;-1\t+2"), "a;'-1\t'+2");
    EXPECT_EQ(csv_text_cell("a,\"b\"\n=c"), "\"a,\"\"b\"\"\n'=c\"");
}

}  // namespace
}  // namespace warpjudge
