#include <gtest/gtest.h>

#include <bit>
#include <random>

#include "core/arithmetic.hpp"
#include "cuda/divisor.hpp"
#include "cuda/plan.hpp"

namespace vrank::cuda {
namespace {

constexpr int hopper_multiprocessors = 132;
alignas(pack_bytes) char memory[2 * pack_bytes];  // The planner looks only at addresses.

// A contiguous (rows, ranks, columns) tensor.
Problem stacked(int64_t rows, int64_t ranks, int64_t columns, DType dtype = DType::f32) {
    Problem problem{Op::mean, dtype, ranks, memory, columns};
    problem.out = memory;
    if (columns > 1 || rows == 1) problem.axes.push_back({columns, 1, 1});
    if (rows > 1) problem.axes.push_back({rows, ranks * columns, columns});
    return problem;
}

Plan plan_of(const Problem& problem) {
    return make_plan(problem, hopper_multiprocessors);
}

TEST(CudaPlan, RoutesFollowTheShape) {
    EXPECT_EQ(plan_of(stacked(1, 4, 768)).route, Route::tiny);
    EXPECT_EQ(plan_of(stacked(1, 8, 1 << 24)).route, Route::wide);
    EXPECT_EQ(plan_of(stacked(8192, 8, 6144)).route, Route::wide);
    EXPECT_EQ(plan_of(stacked(1, 8, (1 << 24) + 1)).route, Route::unaligned);
    EXPECT_EQ(plan_of(stacked(1, 65536, 256)).route, Route::tall);
    EXPECT_EQ(plan_of(stacked(1, 65536, 255)).route, Route::staggered);
    EXPECT_EQ(plan_of(stacked(1, 300, 50001, DType::bf16)).route, Route::staggered);
    EXPECT_EQ(plan_of(stacked(1, 9, (1 << 24) + 1)).route, Route::unaligned);
    EXPECT_EQ(plan_of(stacked(1, 1 << 20, 3)).route, Route::gathered);
    EXPECT_EQ(plan_of(stacked(4096, 4096, 1)).route, Route::innermost);
}

TEST(CudaPlan, TheUnalignedRouteNeedsAFullLastWave) {
    constexpr int64_t wave_columns = int64_t{hopper_multiprocessors} * resident_threads * 8;
    const auto route = [](int64_t ranks, int64_t tenths) {
        return plan_of(stacked(1, ranks, wave_columns * tenths / 10 | 1, DType::bf16)).route;
    };
    EXPECT_EQ(route(100, 9), Route::unaligned);
    EXPECT_EQ(route(100, 11), Route::staggered);
    EXPECT_EQ(route(100, 19), Route::unaligned);
    EXPECT_EQ(route(12, 11), Route::unaligned);  // Too few loads to pay for a merge.
    EXPECT_EQ(route(300, 19), Route::staggered);
}

TEST(CudaPlan, LargeAlignedInputsAreStaggeredWhereTallTilesFitBadly) {
    EXPECT_EQ(plan_of(stacked(1, 8000, 4096)).route, Route::tall);
    EXPECT_EQ(plan_of(stacked(1, 8000, 4480)).route, Route::staggered);  // 140 tall blocks.
    EXPECT_EQ(plan_of(stacked(1, 500, 4480)).route, Route::tall);
    EXPECT_EQ(plan_of(stacked(1, 50000, 1024)).route, Route::tall);
    EXPECT_EQ(plan_of(stacked(1, 50000, 1020)).route, Route::staggered);  // Rows straddle lines.
}

TEST(CudaPlan, StaggeredThreadsWithFewRanksTakeOneShortBatch) {
    for (int64_t ranks = 20; ranks <= 56; ++ranks) {
        const Plan plan = plan_of(stacked(1, ranks, 600001));
        ASSERT_EQ(plan.route, Route::staggered) << ranks;
        EXPECT_LT(divide_up(ranks, plan.rank_lanes), pack_batch) << ranks;
        EXPECT_EQ(plan.column_lanes % warp_threads, 0) << ranks;
    }
}

TEST(CudaPlan, OneStaggeredBlockOnEachMultiprocessorSufficesForMiddlingInputs) {
    for (const int64_t columns : {1001, 12001}) {
        const Plan plan = plan_of(stacked(1, (32 * mib) / columns, columns));
        EXPECT_LE(plan.blocks * plan.splits, hopper_multiprocessors) << columns;
        EXPECT_LE(plan.threads, tile_threads) << columns;
    }
}

TEST(CudaPlan, AMisalignedPointerRulesOutWholePacks) {
    Problem problem = stacked(1, 8, 1 << 20);
    problem.out = memory + 4;
    EXPECT_EQ(plan_of(problem).route, Route::unaligned);

    void* const ranks[] = {memory, memory + 4};
    problem = stacked(1, 2, 1 << 20);
    problem.rank_table = ranks;
    EXPECT_EQ(plan_of(problem).route, Route::gathered);
}

TEST(CudaPlan, RanksThatOverlapAreNotStaggered) {
    Problem problem = stacked(1, 4096, 255);
    problem.rank_stride = 0;
    EXPECT_EQ(plan_of(problem).route, Route::gathered);
}

TEST(CudaPlan, OnlyTallInputsAndLongListsTakeScratch) {
    EXPECT_EQ(plan_of(stacked(1, 8, 1 << 24)).partial_bytes, 0);
    EXPECT_EQ(plan_of(stacked(1, 1024, 4096)).partial_bytes, 0);
    EXPECT_GT(plan_of(stacked(1, 1 << 22, 8)).partial_bytes, 0);

    const std::vector<void*> ranks(inline_ranks + 1, memory);
    Problem problem = stacked(1, inline_ranks + 1, 4096);
    problem.rank_table = ranks;
    EXPECT_EQ(plan_of(problem).table_bytes, 8 * (inline_ranks + 1));
}

TEST(CudaPlan, RejectsMoreAxesThanAKernelTakes) {
    Problem problem = stacked(1, 2, 2);
    problem.axes.resize(max_axes + 1, {2, 7, 5});
    EXPECT_THROW(plan_of(problem), std::invalid_argument);
}

bool is_launchable_staggered(const Problem& problem, const Plan& plan, int multiprocessors) {
    const int64_t width = pack_width_of(problem);
    const int64_t resident_blocks = int64_t{multiprocessors} * (resident_threads / plan.threads);
    const int64_t total_bytes = element_bytes(accumulator_dtype(problem.dtype));
    return plan.blocks == divide_up(problem.outputs(), (plan.column_lanes - 1) * width) &&
           plan.rank_lanes * problem.rank_stride % width == 0 && plan.splits >= 1 &&
           plan.threads == round_up(int64_t{plan.column_lanes} * plan.rank_lanes, warp_threads) &&
           plan.threads <= resident_threads && plan.partial_bytes <= 4 * mib &&
           (plan.splits == 1 ||
            (plan.blocks * plan.splits <= resident_blocks &&
             plan.partial_bytes == plan.splits * problem.outputs() * total_bytes));
}

// What the kernels take for granted.
bool is_launchable(const Problem& problem, const Plan& plan, int multiprocessors) {
    if (plan.route == Route::staggered)
        return is_launchable_staggered(problem, plan, multiprocessors);
    const int64_t items = plan.items_per_row * problem.rows();
    const int64_t items_per_block = plan.threads / plan.rank_lanes;
    const bool has_32_bit_indices = plan.route <= Route::tall;
    const int64_t resident_blocks = int64_t{multiprocessors} * (resident_threads / plan.threads);
    return plan.blocks == divide_up(items, items_per_block) && plan.blocks < 1LL << 31 &&
           std::has_single_bit<unsigned>(plan.threads) && plan.threads >= warp_threads &&
           plan.threads <= resident_threads && plan.column_lanes <= warp_threads &&
           plan.threads % (plan.column_lanes * plan.rank_lanes) == 0 &&
           (!has_32_bit_indices || std::max(items, problem.outputs()) < 1LL << 31) &&
           (plan.splits == 1 || plan.blocks * plan.splits <= resident_blocks) &&
           (plan.splits > 1) == (plan.partial_bytes > 0) && plan.partial_bytes <= 4 * mib;
}

TEST(CudaPlan, EveryShapeGetsALaunchThatFitsTheCard) {
    std::mt19937 random(1);
    const auto size = [&](int bits) {
        const int64_t power = int64_t{1} << random() % (bits + 1);
        return random() % 2 == 0 ? power : power + static_cast<int64_t>(random() % 100);
    };
    for (int trial = 0; trial < 100000; ++trial) {
        const int64_t rows = random() % 2 == 0 ? 1 : size(20);
        const int64_t ranks = size(26) - 1;
        const int64_t columns = size(32);
        if (rows * columns > (int64_t{1} << 36) / (ranks + 1)) continue;
        Problem problem = stacked(rows, ranks, columns, static_cast<DType>(random() % 4));
        problem.in_place = random() % 4 == 0;
        const int multiprocessors = 1 + static_cast<int>(random() % 200);
        ASSERT_TRUE(is_launchable(problem, make_plan(problem, multiprocessors), multiprocessors))
            << rows << " x " << ranks << " x " << columns << " on " << multiprocessors;
    }
}

TEST(Divisor, IsExactAroundMultiples) {
    std::mt19937 random(1);
    constexpr uint32_t largest = 0x7fffffff;
    for (int trial = 0; trial < 100000; ++trial) {
        const uint32_t value = std::max<uint32_t>(1, (random() & largest) >> random() % 31);
        const uint32_t multiple = largest / value * value;
        for (const uint32_t dividend : {0U, value - 1, value, multiple - 1, multiple, largest}) {
            ASSERT_EQ(Divisor(value).divide(dividend), dividend / value);
        }
    }
}

}  // namespace
}  // namespace vrank::cuda
