#include <gtest/gtest.h>

#include <random>

#include "worker/device/compare.hpp"
#include "worker/device/distribution.hpp"

namespace warpjudge {
namespace {

using Floats = std::vector<float>;

/// A reference's output, and what noise of a known size makes of it.
class Noisy : public testing::Test {
  protected:
    static constexpr int64_t rows = 48;
    static constexpr int64_t columns = 100;
    static constexpr double noise = 1e-3;

    Noisy() {
        for (float& value : reference) value = static_cast<float>(normal(generator));
    }

    Node node_of(Floats& values) const {
        Node node;
        node.kind = Kind::tensor;
        node.layout = {DType::float32, shape, {shape[1] * shape[2], shape[2], 1}};
        node.data = reinterpret_cast<std::byte*>(values.data());
        return node;
    }

    Floats shaken(double size) {
        Floats values = reference;
        for (float& value : values) value *= static_cast<float>(1 + size * normal(generator));
        return values;
    }

    /// `change(value, row, column)` makes the candidate's output out of an honest one.
    template <class Change>
    Comparison judged(const Change& change) {
        Floats actual = shaken(noise / 3);
        for (int64_t at = 0; at < rows * columns; ++at)
            actual[at] = static_cast<float>(change(actual[at], at / columns, at % columns));
        TensorNoise measured(*cpu, node_of(reference), noise);
        for (int run = 0; run < 8; ++run) {
            Floats other = shaken(noise);
            for (const int64_t at : steps) other[at] += 1;
            measured.add_noisy_run(node_of(other), false);
        }
        return compare_and_explain(*cpu, {node_of(actual)}, {node_of(reference)}, bound,
                                   {true, {{"", measured.level()}}, {{"", &measured}}});
    }

    template <class Change>
    std::string described(const Change& change) {
        return judged(change).pattern.value().description;
    }

    std::mt19937 generator{11};
    std::normal_distribution<double> normal;
    std::unique_ptr<Device> cpu = open_cpu();
    Floats reference = Floats(rows * columns);
    std::vector<int64_t> shape{4, rows / 4, columns};
    std::vector<int64_t> steps;
    Bound bound;
};

TEST_F(Noisy, HonestErrorsPassAndOneLargeErrorDoesNot) {
    EXPECT_TRUE(judged([](double value, int64_t, int64_t) { return value; }).passed());
    const auto one_off = [](double value, int64_t row, int64_t column) {
        return value + (row == 3 && column == 5 ? 0.1 : 0);
    };
    EXPECT_EQ(judged(one_off).wrong_elements, 1);
}

TEST_F(Noisy, AFactorThatEachElementCouldHaveIsWrongInAllTogether) {
    const Comparison result = judged([](double value, int64_t, int64_t) { return value * 1.0018; });
    EXPECT_TRUE(result.is_wrong_in_aggregate);
    EXPECT_LT(result.wrong_elements, 5);
    EXPECT_TRUE(result.pattern.value().description.starts_with("The output is 1.001"));
}

TEST_F(Noisy, AStepExcusesOnlyTheElementsThatNoiseTakesAcrossIt) {
    steps = {7, 907};
    const auto jumping_at = [](int64_t place) {
        return [=](double value, int64_t row, int64_t column) {
            return value + (row * columns + column == place ? 1 : 0);
        };
    };
    EXPECT_TRUE(judged(jumping_at(907)).passed());
    EXPECT_EQ(judged(jumping_at(908)).wrong_elements, 1);
}

TEST_F(Noisy, AToleranceOnlyLoosens) {
    bound.tolerance = 0;
    EXPECT_TRUE(judged([](double value, int64_t, int64_t) { return value; }).passed());
    bound.tolerance = 0.02;
    EXPECT_TRUE(judged([](double value, int64_t, int64_t) { return value * 1.019; }).passed());
    EXPECT_FALSE(judged([](double value, int64_t, int64_t) { return value * 1.1; }).passed());
}

TEST_F(Noisy, ThePlaceOfTheErrorsIsNamed) {
    const auto zero_where = [&](bool (*is_wrong)(int64_t, int64_t)) {
        const std::string all = described([=](double value, int64_t row, int64_t column) {
            return is_wrong(row, column) ? 0 : value;
        });
        EXPECT_TRUE(all.ends_with(" The wrong elements are zero.")) << all;
        return all.substr(0, all.rfind(" The wrong"));
    };
    EXPECT_EQ(zero_where([](int64_t, int64_t column) { return column >= 96; }),
              "Only the last are wrong: columns 96 to 99.");
    EXPECT_EQ(zero_where([](int64_t row, int64_t) { return row / 12 == 2; }),
              "The errors lie only in batch item 2.");
    EXPECT_EQ(zero_where([](int64_t row, int64_t column) {
                  return row % 12 / 4 == 1 && column / 32 == 1;
              }),
              "The errors lie in one tile: rows 4 to 7, columns 32 to 63.");
    EXPECT_EQ(zero_where([](int64_t, int64_t column) { return column % 4 == 1; }),
              "Only one column in 4 is wrong, at place 1 in each group.");
}

TEST_F(Noisy, WhatTheErrorsHaveInCommonIsNamed) {
    EXPECT_EQ(described([](double value, int64_t, int64_t) { return value * 1.016; }),
              "The output is 1.016 times the reference's throughout.");
    EXPECT_EQ(described([](double value, int64_t row, int64_t) {
                  return value * (2.0 + static_cast<double>(row % 5));
              }),
              "Each row is off by a factor of its own.");
    EXPECT_EQ(described([](double value, int64_t, int64_t column) {
                  return value + std::sin(1 + column);
              }),
              "Each column is off by an amount of its own.");
    EXPECT_EQ(described([&](double, int64_t row, int64_t column) {
                  return reference[row * columns + (column + 1) % columns];
              }),
              "Each column holds what belongs in the one after it.");
    EXPECT_EQ(described([&](double value, int64_t, int64_t) {
                  return value + 0.3 * normal(generator);
              }).substr(0, 19),
              "Something unrelated");
    EXPECT_EQ(described([&](double, int64_t, int64_t) { return normal(generator); }),
              "The output hardly correlates with the reference.");
    EXPECT_EQ(described([](double value, int64_t, int64_t column) {
                  return column % 99 == 0 ? value + 1 + value * value : value;
              }),
              "The errors lie along the border.");
    EXPECT_EQ(described([&](double, int64_t row, int64_t column) {
                  return reference[(row * columns + column) * 7 % (rows * columns)];
              }),
              "It seems to hold the right values in other places.");
    shape = {1, rows, columns};
    EXPECT_EQ(described([&](double, int64_t row, int64_t column) {
                  const int64_t at = row * columns + column;
                  return reference[at % rows * columns + at / rows];
              }),
              "It would be right after a transpose of dimensions 1 and 2.");
}

TEST_F(Noisy, TheMapMarksTheCellsWithWrongElements) {
    const auto last_row = [](double value, int64_t row, int64_t) {
        return row == rows - 1 ? value + 1 : value;
    };
    const std::vector<std::string> cells = judged(last_row).pattern.value().cells;
    ASSERT_EQ(cells.size(), 32);
    EXPECT_EQ(cells.front(), std::string(64, '.'));
    EXPECT_EQ(cells.back(), std::string(64, '#'));
}

TEST(Distributions, OtherDrawsPassAndOtherRulesDoNot) {
    std::mt19937 generator(4);
    const auto dropout = [&](size_t calls, double rate, double scale) {
        SampledCalls samples(calls, std::vector<double>(200));
        for (std::vector<double>& call : samples) {
            for (size_t at = 0; at < call.size(); ++at)
                call[at] =
                    std::bernoulli_distribution(rate)(generator) ? 0 : scale * std::sin(1 + at);
        }
        return samples;
    };
    const SampledCalls reference = dropout(32 * reference_calls_per_sample, 0.2, 1.25);
    const auto difference = [&](const SampledCalls& candidate) {
        return compare_distributions(candidate, reference, 1e-3, {4, 50}).value_or("");
    };
    for (int round = 0; round < 10; ++round) EXPECT_EQ(difference(dropout(32, 0.2, 1.2501)), "");
    EXPECT_EQ(difference(dropout(32, 0.3, 1.25)), "more of its elements are zero");
    EXPECT_EQ(difference(dropout(32, 0.2, 1.24)),
              "it gives values that the reference seldom or never gives");
    EXPECT_EQ(difference(SampledCalls(32, dropout(1, 0.2, 1.25).front())),
              "it varies less from call to call");
}

}  // namespace
}  // namespace warpjudge
