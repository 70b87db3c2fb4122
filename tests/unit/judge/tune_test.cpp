#include "tune/tune.hpp"

#include <gtest/gtest.h>

#include <random>

namespace warpjudge {
namespace {

/// Searches 64 configurations, whose speed is known and is measured with noise.
class TuneSearch : public testing::Test {
  protected:
    static std::pair<int, int> values_in(const Request& request) {
        const std::string& text = request.candidate->text;
        return {text.at(4) - '0', text.at(10) - '0'};
    }

    /// The best is A=5 B=2, and its neighbours are 2% slower.
    static double speed_of(int a, int b) { return 2 - 0.04 * (std::abs(a - 5) + std::abs(b - 2)); }

    Verdict timed(const Request& request) {
        const auto [a, b] = values_in(request);
        const double noise = 0.01 * std::sqrt(0.3 / request.settings.timing_budget_s);
        const double ratio = speed_of(a, b) * std::normal_distribution(1.0, noise)(generator);
        Verdict verdict;
        verdict.timing.emplace().call.speedup = {ratio, {ratio / 1.01, ratio * 1.01}};
        return verdict;
    }

    Tuning run(const JudgeRequest& judge) {
        Request request;
        request.settings.seed = 1;
        request.candidate.emplace();
        request.blank.candidate.emplace();
        Progress quiet;
        return search(space, request, {}, judge, 1, quiet);
    }

    std::vector<std::string> digits{"0", "1", "2", "3", "4", "5", "6", "7"};
    SearchSpace space{"A = 0\nB = 0\n",
                      {{"A", digits, "0", "", 4, 5}, {"B", digits, "0", "", 10, 11}}};
    std::mt19937 generator{7};  // NOLINT(bugprone-random-generator-seed): the test must repeat
};

TEST_F(TuneSearch, EndsWithinThreePercentOfTheBestDespiteNoise) {
    size_t near_the_best = 0;
    for (size_t repeat = 0; repeat < 20; ++repeat) {
        const Tuning tuning = run([this](const Request& request) { return timed(request); });
        ASSERT_EQ(tuning.tried.size(), 64);
        const Configuration& best = tuning.tried.front().values;
        near_the_best += speed_of(std::stoi(best[0]), std::stoi(best[1])) >= 0.97 * 2 ? 1 : 0;
    }
    EXPECT_GE(near_the_best, 19);
}

TEST_F(TuneSearch, AFastOneThatOnlyAWholeVerdictRejectsGivesWay) {
    std::set<uint64_t> whole_seeds;
    const Tuning tuning = run([&](const Request& request) {
        Verdict verdict = timed(request);
        if (!request.is_screening) whole_seeds.insert(*request.settings.seed);
        if (values_in(request) != std::pair(7, 7)) return verdict;
        verdict.timing->call.speedup = {9, {8, 10}};
        if (!request.is_screening) verdict.add({codes::wrong_on_other_inputs, "no"});
        return verdict;
    });
    EXPECT_TRUE(tuning.verdict.is_accepted());
    EXPECT_NE(tuning.source, "A = 7\nB = 7\n");
    EXPECT_EQ(tuning.tried.back().description, "A=7 B=7");
    EXPECT_TRUE(tuning.tried.back().error->is(codes::wrong_on_other_inputs));
    EXPECT_EQ(whole_seeds.size(), 2);
    EXPECT_FALSE(whole_seeds.contains(1));
}

TEST_F(TuneSearch, AFaultOfTheProblemEndsItAtOnce) {
    size_t verdicts = 0;
    const Tuning tuning = run([&](const Request&) {
        Verdict verdict;
        verdict.add({codes::reference_failed, "no"});
        ++verdicts;
        return verdict;
    });
    EXPECT_EQ(verdicts, 1);
    EXPECT_EQ(tuning.verdict.status, Status::bad_problem);
    EXPECT_FALSE(tuning.source);
}

TEST_F(TuneSearch, ALargeGridIsSampledAfterTheFileAsItIs) {
    const std::vector<Configuration> sample = space.configurations(20, 3);
    EXPECT_EQ(sample.front(), (Configuration{"0", "0"}));
    EXPECT_EQ(std::set(sample.begin(), sample.end()).size(), 20);
}

}  // namespace
}  // namespace warpjudge
