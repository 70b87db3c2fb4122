#include "core/problem.hpp"

#include <gtest/gtest.h>

#include <set>

#include "core/overlap.hpp"

namespace vrank {
namespace {

float input[1024];
float output[1024];

std::vector<Axis> axes_of(const Layout& layout, int64_t dim) {
    const Reduction reduction{Op::sum, DType::f32, Stacked{input, layout, dim}};
    const Output out{output, {result_shape(reduction)}};
    return make_problem(reduction, &out).value().axes;
}

TEST(Problem, MergesAxesThatAreContiguousOnBothSides) {
    EXPECT_EQ(axes_of({{4, 3, 1, 5}}, 0), (std::vector<Axis>{{15, 1, 1}}));
    EXPECT_EQ(axes_of({{2, 3, 4, 5}}, 2), (std::vector<Axis>{{5, 1, 1}, {6, 20, 5}}));
    EXPECT_EQ(axes_of({{7}}, -1), (std::vector<Axis>{{1, 1, 1}}));
}

TEST(Problem, TakesTheNearestAxisAsColumnsUnlessItIsBroadcast) {
    EXPECT_EQ(axes_of({{2, 3, 5}, {15, 1, 3}}, 0), (std::vector<Axis>{{3, 1, 5}, {5, 3, 1}}));
    EXPECT_EQ(axes_of({{2, 3, 5}, {3, 1, 0}}, 0), (std::vector<Axis>{{3, 1, 5}, {5, 0, 1}}));
}

TEST(Problem, RejectsMalformedTensors) {
    const auto sum = [](void* data, const Layout& layout) {
        reduce({Op::sum, DType::f32, Stacked{data, layout}}, {output, {{3}}}, Cpu{});
    };
    EXPECT_THROW(sum(nullptr, {{2, 3}}), std::invalid_argument);
    EXPECT_THROW(sum(reinterpret_cast<char*>(input) + 1, {{2, 3}}), std::invalid_argument);
    EXPECT_THROW(sum(input, {{-2, 3}}), std::invalid_argument);
    EXPECT_THROW(sum(input, {{2, 3}, {3}}), std::invalid_argument);
    EXPECT_THROW(sum(input, {{2, 3}, {-3, 1}}), std::invalid_argument);
    EXPECT_THROW(sum(input, {{2, 4}}), std::invalid_argument);
    EXPECT_THROW(sum(input, {}), std::out_of_range);
    const Reduction mixed{Op::sum, DType::f32, Stacked{input, {{2, 3}}}, {input, DType::f16}};
    EXPECT_THROW(reduce(mixed, {output, {{3}}}, Cpu{}), std::invalid_argument);
    EXPECT_NO_THROW(sum(nullptr, {{0, 3}}));
}

TEST(Overlap, NeverMissesARepeatedElement) {
    for (int64_t code = 0; code < 1000; ++code) {
        const Layout layout{{2, 3, 2}, {code % 10, code / 10 % 10, code / 100}};
        std::set<int64_t> offsets;
        for (int64_t i = 0; i < 12; ++i) {
            offsets.insert(i % 2 * layout.strides[0] + i / 2 % 3 * layout.strides[1] +
                           i / 6 * layout.strides[2]);
        }
        EXPECT_TRUE(offsets.size() == 12 || may_overlap_itself(layout)) << code;
    }
}

TEST(Overlap, AllowsEvenlyInterleavedSlices) {
    const Layout column{{4}, {3}};
    const auto overlap = [&](std::vector<void*> ranks) {
        return may_overlap_each_other(ranks, column, sizeof(float));
    };
    EXPECT_FALSE(overlap({input + 2, input, input + 1}));
    EXPECT_FALSE(overlap({input + 50, input, input + 10}));
    EXPECT_TRUE(overlap({input, input + 1, input + 2, input + 3}));
    EXPECT_TRUE(overlap({input, input + 9, input + 50}));
}

}  // namespace
}  // namespace vrank
