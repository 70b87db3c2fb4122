// The CPU back end on every instruction set that this machine can run.
#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <set>

#include "cpu/plan.hpp"

namespace vrank {
namespace {

class CpuTest : public testing::TestWithParam<int64_t> {
    void SetUp() override { choose(GetParam()); }
    void TearDown() override { choose(0); }

    static void choose(int64_t target) {
        hwy::SetSupportedTargetsForTest(target);
        hwy::GetChosenTarget().Update(hwy::SupportedTargets());
    }
};

INSTANTIATE_TEST_SUITE_P(Targets, CpuTest, testing::ValuesIn(hwy::SupportedAndGeneratedTargets()));

// Small integers, whose sums are exact in any order.
template <class T>
struct Case {
    int64_t ranks, columns, rank_stride, column_stride;
    Op op;
    std::vector<T> input, weights;

    explicit Case(std::mt19937& random) {
        const auto pick = [&](std::vector<int64_t> from) { return from[random() % from.size()]; };
        columns = pick({1, 3, 8, 37, 100, 2500});
        ranks = std::min(pick({1, 2, 9, 17, 131, 1500, 40001}), 200000 / columns);
        const int64_t gap = pick({1, 1, 2});
        const bool transposed = random() % 3 == 0;
        rank_stride = gap * (transposed ? 1 : columns);
        column_stride = gap * (transposed ? ranks : 1);
        op = static_cast<Op>(random() % 4);
        input.resize(ranks * columns * gap);
        weights.resize(op <= Op::mean && random() % 2 == 0 ? ranks : 0);
        for (T& value : input) value = static_cast<T>(random() % 201) - 100;
        for (T& weight : weights) weight = static_cast<T>(1 + random() % 3);
    }

    Reduction reduction() {
        const DType dtype = sizeof(T) == 4 ? DType::f32 : DType::f64;
        return {op,
                dtype,
                Stacked{input.data(), {{ranks, columns}, {rank_stride, column_stride}}},
                {weights.empty() ? nullptr : weights.data(), dtype}};
    }

    T expected(int64_t column) const {
        T sum = 0, weight_sum = 0, largest = -100, smallest = 100;
        for (int64_t rank = 0; rank < ranks; ++rank) {
            const T value = input[rank * rank_stride + column * column_stride];
            const T weight = weights.empty() ? 1 : weights[rank];
            sum += weight * value;
            weight_sum += weight;
            largest = std::max(largest, value);
            smallest = std::min(smallest, value);
        }
        const T results[] = {sum, sum / weight_sum, largest, smallest};
        return results[static_cast<int>(op)];
    }
};

template <class T>
void check_random_cases() {
    std::mt19937 random(1);
    std::set<std::pair<cpu::Route, bool>> reached;
    for (int trial = 0; trial < 300; ++trial) {
        Case<T> test(random);
        std::vector<T> result(test.columns, NAN);
        const Output output{result.data(), {{test.columns}}};
        reduce(test.reduction(), output, Cpu{});
        for (int64_t column = 0; column < test.columns; ++column) {
            ASSERT_EQ(result[column], test.expected(column)) << "trial " << trial;
        }
        const cpu::Plan plan = cpu::make_plan(make_problem(test.reduction(), &output).value(), 1);
        reached.emplace(plan.route, plan.chunks > 1);
    }
    EXPECT_EQ(reached.size(), 8U) << "four routes, each with and without chunks";
}

TEST_P(CpuTest, MatchesAPlainLoopOnEveryRoute) {
    check_random_cases<float>();
    check_random_cases<double>();
}

TEST_P(CpuTest, EveryRemainderOfARowIsAddedOnce) {
    for (int64_t ranks = 1; ranks <= 17; ++ranks) {
        for (int64_t columns = 1; columns <= 70; ++columns) {
            std::vector<float> input(ranks * columns);
            std::iota(input.begin(), input.end(), 0.0F);
            std::vector<float> result(columns, NAN);
            reduce({Op::sum, DType::f32, Stacked{input.data(), {{ranks, columns}}}},
                   {result.data(), {{columns}}}, Cpu{});
            for (int64_t column = 0; column < columns; ++column) {
                const int64_t expected = ranks * column + ranks * (ranks - 1) / 2 * columns;
                ASSERT_EQ(result[column], static_cast<float>(expected))
                    << ranks << " x " << columns;
            }
        }
    }
}

TEST(CpuPlan, ThreadsGetEqualTasksAndTheSameChunks) {
    for (const int64_t ranks : {177, 1515}) {
        const Problem problem{.op = Op::mean,
                              .dtype = DType::f32,
                              .ranks = ranks,
                              .rank_stride = 4099,
                              .axes = {{4099, 1, 1}}};
        for (const int threads : {2, 3, 8}) {
            const cpu::Plan plan = cpu::make_plan(problem, threads);
            EXPECT_EQ(plan.tiles * plan.chunks % threads, 0);
            EXPECT_GT(4099 % plan.tile_columns, plan.tile_columns / 2);
            EXPECT_EQ(plan.chunk_ranks, cpu::make_plan(problem, 1).chunk_ranks);
        }
    }
}

// `out[i]` is `op` of a[i] and b[i].
std::vector<uint16_t> combine(Op op, DType dtype, std::vector<uint16_t> a,
                              std::vector<uint16_t> b) {
    std::vector<uint16_t> out(a.size());
    const Layout layout{{std::ssize(a)}};
    reduce({op, dtype, Separate{{a.data(), b.data()}, layout}}, {out.data(), layout}, Cpu{});
    return out;
}

struct HalfFormat {
    DType dtype;
    uint16_t infinity;
    uint16_t largest_summable;  // Twice as much would overflow a float.
};
constexpr HalfFormat half_formats[] = {{DType::f16, 0x7c00, 0x7bff}, {DType::bf16, 0x7f80, 0x7eff}};

TEST_P(CpuTest, EveryHalfValueSurvivesTheRoundTrip) {
    std::vector<uint16_t> all(1 << 16);
    std::iota(all.begin(), all.end(), 0);
    for (const HalfFormat& format : half_formats) {
        const std::vector<uint16_t> out = combine(Op::max, format.dtype, all, all);
        for (const uint16_t bits : all) {
            const bool is_nan = (bits & 0x7fff) > format.infinity;
            ASSERT_TRUE(is_nan ? (out[bits] & 0x7fff) > format.infinity : out[bits] == bits)
                << bits;
        }
    }
}

TEST_P(CpuTest, EveryTieBetweenHalfValuesRoundsToEven) {
    for (const HalfFormat& format : half_formats) {
        std::vector<uint16_t> below(format.largest_summable);
        std::vector<uint16_t> above(below.size());
        std::iota(below.begin(), below.end(), 0);
        std::iota(above.begin(), above.end(), 1);
        const std::vector<uint16_t> out = combine(Op::mean, format.dtype, below, above);
        for (const uint16_t bits : below) ASSERT_EQ(out[bits], bits + bits % 2);
    }
}

TEST_P(CpuTest, AHalfSumOverflowsToInfinityFromHalfAStepAboveTheLargestValue) {
    // 65504 plus 15.99, 16 and 65504.
    EXPECT_EQ(combine(Op::sum, DType::f16, {0x7bff, 0x7bff, 0x7bff}, {0x4bff, 0x4c00, 0x7bff}),
              (std::vector<uint16_t>{0x7bff, 0x7c00, 0x7c00}));
}

}  // namespace
}  // namespace vrank
