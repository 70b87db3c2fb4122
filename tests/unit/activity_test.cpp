#include "worker/device/activity.hpp"

#include <gtest/gtest.h>

namespace warpjudge {
namespace {

DeviceWork kernel_at(uint64_t start_us, uint64_t end_us) {
    return {WorkKind::kernel, start_us * 1000, end_us * 1000};
}

DeviceWork mark_at(uint64_t start_us) {
    return {WorkKind::mark, start_us * 1000, start_us * 1000 + 500};
}

TEST(Activity, ASpanCoversAllStreamsAndNothingOutsideItsMarks) {
    const Activity activity{kernel_at(1, 9),   mark_at(10),     kernel_at(14, 15),
                            mark_at(30),       mark_at(40),     mark_at(50),
                            kernel_at(12, 20), kernel_at(0, 0), kernel_at(32, 35)};
    EXPECT_EQ(spans_between_marks(activity), (std::vector<MarkedSpan>{{8, 19.5}, {0, 9.5}}));
    EXPECT_EQ(count_kernels(activity), 5);
}

TEST(Activity, WorkThatStartsWhileTheStreamIsHeldCountsFromItsStart) {
    const DeviceWork hold{WorkKind::mark, 10'000, 100'000};
    EXPECT_EQ(spans_between_marks({hold, kernel_at(20, 30), kernel_at(101, 103), mark_at(110)}),
              (std::vector<MarkedSpan>{{83, 90, true}}));
}

TEST(Activity, OnlyAnotherStreamsWorkCanEscapeTheMarks) {
    const auto escapes = [](uint64_t start_us, uint64_t end_us, uint32_t stream) {
        DeviceWork work = kernel_at(start_us, end_us);
        work.stream = stream;
        return escapes_marks({mark_at(10), work, mark_at(20)});
    };
    EXPECT_FALSE(escapes(12, 19, 7));
    EXPECT_FALSE(escapes(1, 9, 0));
    EXPECT_TRUE(escapes(1, 9, 7));
    EXPECT_TRUE(escapes(12, 25, 7));
}

TEST(Activity, ABreakdownAddsUpByNameAndCountsOverlapOnce) {
    const auto named = [](const char* name, uint64_t start_us, uint64_t end_us) {
        DeviceWork work = kernel_at(start_us, end_us);
        work.name = name;
        work.launch = Launch{.registers = static_cast<int>(end_us)};
        return work;
    };
    const Activity usual{named("a", 1, 3), named("b", 2, 9), named("a", 20, 23)};
    const Breakdown median = median_breakdown({{named("a", 1, 99)}, usual, {}});
    EXPECT_EQ(median.busy_us, 11);
    ASSERT_EQ(median.work.size(), 2);
    const Work& shorter = median.work[1];
    EXPECT_EQ(std::tie(shorter.name, shorter.count, shorter.time_us), std::tuple("a", 2, 5));
    EXPECT_EQ(shorter.launch->registers, 23);
}

TEST(Activity, ALostMarkGivesNoSpans) {
    EXPECT_TRUE(spans_between_marks({mark_at(1), mark_at(2), mark_at(3)}).empty());
}

}  // namespace
}  // namespace warpjudge
