#include "report/plot.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "report/card.hpp"

namespace warpjudge {
namespace {

TEST(Axis, TicksAreRound) {
    EXPECT_EQ(Axis::logarithmic("", {1, 20}, {}).ticks, (std::vector{1.0, 2.0, 5.0, 10.0, 20.0}));
    EXPECT_EQ(Axis::logarithmic("", {1e3, 1e6}, {}).ticks, (std::vector{1e3, 1e4, 1e5, 1e6}));
    EXPECT_EQ(Axis::linear("", {0, 14}, {}).ticks, (std::vector{0.0, 5.0, 10.0}));
}

TEST(Axis, AnyExtentGetsAFewTicksThatLeaveRoomForLabels) {
    std::mt19937 random(1);
    std::uniform_real_distribution<double> power(-12, 12);
    for (int round = 0; round < 2000; ++round) {
        const double low = std::pow(10, power(random));
        const double high = low * (1 + std::pow(10, power(random) / 3));
        const Axis axis = Axis::logarithmic("", {low, high}, {});
        ASSERT_GE(axis.ticks.size(), 2) << low << " to " << high;
        for (size_t i = 1; i < axis.ticks.size(); ++i)
            ASSERT_GT(axis.share_of(axis.ticks[i]) - axis.share_of(axis.ticks[i - 1]), 0.14);
        ASSERT_NEAR(axis.value_at(axis.share_of(low)) / low, 1, 1e-9);
    }
}

TEST(Axis, AbsurdValuesStayOnThePlot) {
    Extent extent;
    for (const double value : {0.0, 5e-324, HUGE_VAL, std::nan("")}) extent.add(value);
    const Axis axis = Axis::logarithmic("", extent, {});
    EXPECT_LE(axis.ticks.size(), 7);
    EXPECT_EQ(axis.share_of(std::nan("")), 0);
    EXPECT_EQ(axis.share_of(HUGE_VAL), 1);
}

TEST(Figures, ReadAsPeopleWriteThem) {
    EXPECT_EQ(format_count(1234567), "1,234,567");
    EXPECT_EQ(format_scaled(3.2e12, "B/s"), "3.2 TB/s");
    EXPECT_EQ(format_scaled(999.9, ""), "1 k");
    EXPECT_EQ(format_seconds(179.7), "3 min 0 s");
    EXPECT_EQ(format_seconds(12000), "3 h 20 min");
}

}  // namespace
}  // namespace warpjudge
