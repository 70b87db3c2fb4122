#include "verdict/statistics.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "judge/stages/timing_plan.hpp"

namespace warpjudge {
namespace {

std::vector<double> one_to(size_t count) {
    std::vector<double> values(count);
    std::iota(values.rbegin(), values.rend(), 1);
    return values;
}

TEST(Statistics, QuantilesInterpolate) {
    EXPECT_EQ(median({7}), 7);
    EXPECT_EQ(median({4, 1, 3, 2}), 2.5);
    EXPECT_EQ(quantile(one_to(5), 0.75), 4);
}

TEST(Statistics, MidmeanIgnoresOutliersAndResolvesTicks) {
    EXPECT_EQ(midmean({5}), 5);
    EXPECT_EQ(midmean({1, 2, 900}), 2);
    EXPECT_EQ(midmean({0, 32, 32, 32, 32, 64, 64, 9000}), 40);
}

TEST(Statistics, IntervalUsesTheSignTestsRanks) {
    // P(at most 7 heads in 30) is 0.0026, and at most 8 is 0.0081.
    EXPECT_EQ(median_interval(one_to(30)).low, 8);
    EXPECT_EQ(median_interval(one_to(30)).high, 23);
    EXPECT_EQ(median_interval(one_to(3)).low, 1);
    EXPECT_EQ(median_interval(one_to(3)).high, 3);
}

TEST(Statistics, IntervalCoversASkewedMedian) {
    std::mt19937 generator(1);
    std::lognormal_distribution<double> around_one(0, 0.5);
    int misses = 0;
    for (int run = 0; run < 2000; ++run) {
        std::vector<double> values(30);
        std::generate(values.begin(), values.end(), [&] { return around_one(generator); });
        const Interval interval = median_interval(values);
        misses += static_cast<int>(interval.low > 1 || interval.high < 1);
    }
    EXPECT_GT(misses, 0);
    EXPECT_LE(misses, 20);
}

TEST(Statistics, SpeedupCancelsDriftAndIsWidened) {
    const Times candidate = summarize_times({{1, 1}, {2, 2}, {4, 4}});
    const Times reference = summarize_times({{2, 2}, {4, 4}, {8, 8}});
    const Speedup speedup = speedup_of(candidate, reference, 0.25).value();
    EXPECT_EQ(candidate.median_us, 2);
    EXPECT_EQ(speedup.ratio, 2);
    EXPECT_EQ(speedup.interval.low, 1.6);
    EXPECT_EQ(speedup.interval.high, 2.5);
    EXPECT_FALSE(speedup_of(summarize_times({{0}, {0}, {0}}), reference, 0));
}

TEST(Statistics, OnlyAClearChangeIsNamed) {
    EXPECT_EQ(change_of({1.10, {1.05, 1.15}}), Change::faster);
    EXPECT_EQ(change_of({0.90, {0.85, 0.95}}), Change::slower);
    EXPECT_EQ(change_of({1.02, {1.01, 1.03}}), Change::none);
    EXPECT_EQ(change_of({1.10, {0.99, 1.20}}), Change::none);
}

TEST(TimingPlan, SlowOrLargeCallsGetShorterBlocks) {
    using Counts = std::vector<size_t>;
    const auto planned = [](BothSides<double> cost_s, size_t output_bytes) {
        const BlockLengths lengths = plan_blocks(cost_s, output_bytes, 1);
        return Counts{lengths.candidate, lengths.reference};
    };
    EXPECT_EQ(planned({1e-5, 1e-5}, 0), (Counts{16, 16}));
    EXPECT_EQ(planned({0.012, 0.012}, 100), (Counts{4, 4}));
    EXPECT_EQ(planned({1e-5, 60}, 100), (Counts{16, 1}));
    EXPECT_EQ(planned({1e-5, 1e-5}, size_t{4} << 30), (Counts{1, 1}));
}

TEST(TimingPlan, NoiseCallsForMoreBlocksWhileThereIsTime) {
    const auto alternating = [](size_t count, double other_us) {
        Blocks blocks(count, {10});
        for (size_t i = 0; i < count; i += 2) blocks[i] = {other_us};
        return blocks;
    };
    const auto enough = [&](size_t blocks, double other_us, double elapsed_s) {
        return is_enough(alternating(blocks, 10), alternating(blocks, other_us), elapsed_s,
                         {0.3, 2});
    };
    EXPECT_FALSE(enough(10, 10, 0.1));
    EXPECT_FALSE(enough(3, 10, 0.2));
    const Blocks scattered{{2e4}, {2.1e4}, {2e4}, {2.1e4}, {2e4}};
    EXPECT_FALSE(is_enough(scattered, Blocks(5, {1e3}), 0.2, {0.3, 2}));
    EXPECT_TRUE(is_enough(scattered, Blocks(5, {1e3}), 0.3, {0.3, 2}));
    EXPECT_TRUE(is_enough(Blocks(3, {2e4}), Blocks(3, {1e3}), 0.1, {0.3, 2}));
    EXPECT_TRUE(enough(30, 10.2, 0.1));
    EXPECT_FALSE(enough(30, 11, 0.1));
    EXPECT_TRUE(enough(300, 11, 0.1));
    EXPECT_TRUE(enough(31, 11, 0.3));
    EXPECT_FALSE(enough(29, 11, 1.9));
    EXPECT_TRUE(enough(3, 11, 2));
    EXPECT_FALSE(enough(2, 10, 100));
}

TEST(TimingPlan, WarmsUntilNeitherSideGetsFaster) {
    const WarmUpRound compiling{9e6, 10, 9};
    EXPECT_FALSE(is_warm({compiling}, 0.1, 1));
    EXPECT_FALSE(is_warm({{10, 10, 0.01}}, 0, 1));
    EXPECT_TRUE(is_warm({{2e5, 10, 0.2}}, 0, 1));
    EXPECT_FALSE(is_warm({compiling, {10, 10, 9.01}, {10, 10, 9.02}}, 0.1, 1));
    EXPECT_FALSE(is_warm({compiling, {10, 12, 9.1}, {10, 10, 9.2}}, 0.1, 1));
    EXPECT_TRUE(is_warm({compiling, {10, 10, 9.1}, {10, 10, 9.2}}, 0.1, 1));
    EXPECT_TRUE(is_warm({compiling, {2e6, 10, 11}}, 0.1, 1));
}

}  // namespace
}  // namespace warpjudge
