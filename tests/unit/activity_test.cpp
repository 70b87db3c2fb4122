#include "worker/core/activity.hpp"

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
    EXPECT_EQ(spans_between_marks_us(activity), (std::vector<double>{8, 0}));
    EXPECT_EQ(count_kernels(activity), 5);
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

TEST(Activity, ALostMarkGivesNoSpans) {
    EXPECT_TRUE(spans_between_marks_us({mark_at(1), mark_at(2), mark_at(3)}).empty());
}

}  // namespace
}  // namespace warpjudge
