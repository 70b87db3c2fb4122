#include "worker/device/error_pattern.hpp"

#include <gtest/gtest.h>

#include <random>

namespace warpjudge {
namespace {

/// A reference's output, and what is said of a changed copy.
class Errors : public testing::Test {
  protected:
    static constexpr int rows = 48;
    static constexpr int columns = 64;

    Errors() {
        fill([&](int, int) { return draw(); });
    }

    double draw() { return normal(generator); }
    double at(int row, int column) const { return reference[row * columns + column]; }
    static bool is_unlucky(int row) { return row > 10 && row < 30 && row * row % 7 < 2; }

    void fill(const std::function<double(int, int)>& value) {
        for (int place = 0; place < rows * columns; ++place)
            reference[place] = static_cast<float>(value(place / columns, place % columns));
    }

    Node node_of(std::vector<float>& values) const {
        Node node;
        node.kind = Kind::tensor;
        node.layout = {DType::float32, shape, {shape[1] * columns, columns, 1}};
        node.data = reinterpret_cast<std::byte*>(values.data());
        return node;
    }

    /// Whether the description or the fix has the words, once each value is changed.
    testing::AssertionResult say(
        std::string_view words,
        const std::function<double(double value, int row, int column)>& change) {
        std::vector<float> actual = reference;
        for (int place = 0; place < rows * columns; ++place)
            actual[place] =
                static_cast<float>(change(actual[place], place / columns, place % columns));
        const ErrorPattern pattern =
            find_error_pattern(*open_cpu(), node_of(actual), node_of(reference),
                               {.noise = {1e-5, 1e-5}, .tolerance = {}});
        const std::string text = pattern.description + " " + pattern.fix;
        return testing::AssertionResult(text.find(words) != std::string::npos) << text;
    }

    std::mt19937 generator{5};
    std::normal_distribution<double> normal;
    std::vector<float> reference = std::vector<float>(size_t{rows} * columns);
    std::vector<int64_t> shape{1, rows, columns};
};

TEST_F(Errors, OneNaNOutranksManyZeros) {
    EXPECT_TRUE(say("1 of the wrong elements is NaN", [](double value, int row, int column) {
        return row != 5 ? value : column == 9 ? NAN : 0;
    }));
}

TEST_F(Errors, AFiniteValueForAnInfiniteOnePointsToAMask) {
    reference[70] = -INFINITY;
    EXPECT_TRUE(
        say("the reference is -inf", [](double value, int, int) { return fmax(value, -9); }));
}

TEST_F(Errors, AClampIsToldFromUnwrittenElements) {
    EXPECT_TRUE(say("never below 0.", [](double value, int, int) { return fmax(value, 0); }));
    EXPECT_TRUE(say("never above 1.", [](double value, int, int) { return fmin(value, 1); }));
    EXPECT_TRUE(say("cut off at -1 and 1.",
                    [](double value, int, int) { return std::clamp(value, -1.0, 1.0); }));
    EXPECT_TRUE(
        say("all hold 0.5.", [](double value, int row, int) { return row == 7 ? 0.5 : value; }));
    fill([&](int, int) { return 1 + fabs(draw()); });
    EXPECT_TRUE(say("are zero.", [](double value, int row, int) { return row == 7 ? 0 : value; }));
}

TEST_F(Errors, HalfOfTheColumnsIsNoPartialBlock) {
    EXPECT_TRUE(say("second half is wrong: columns 32 to 63. Check that half",
                    [&](double value, int, int column) { return column < 32 ? value : draw(); }));
}

TEST_F(Errors, MisplacedLinesAreTraced) {
    EXPECT_TRUE(say("row 8 holds what belongs in row 0",
                    [&](double, int row, int column) { return at(row % 8, column); }));
    EXPECT_TRUE(say("column 8 holds what belongs in column 0",
                    [&](double, int row, int column) { return at(row, column % 8); }));
}

TEST_F(Errors, TheBestFitWins) {
    EXPECT_TRUE(say("0.9 times the reference's, +0.1.",
                    [](double value, int, int) { return 0.9 * value + 0.1; }));
    EXPECT_TRUE(say("Each row has a scale and a shift of its own.", [](double value, int row, int) {
        return value * (1 + sin(row) / 9) + cos(row) / 9;
    }));
    EXPECT_TRUE(say("Each column has a scale and a shift", [](double value, int, int column) {
        return value * (1 + sin(column) / 9) + cos(column) / 9;
    }));
    EXPECT_TRUE(say("before each column's weight", [](double value, int row, int column) {
        return value * (1 + sin(row) / 9) + cos(row) * sin(column) / 5;
    }));
    EXPECT_TRUE(say("for its row times one for its column", [](double value, int row, int column) {
        return value + cos(row) * sin(column);
    }));
    EXPECT_TRUE(
        say("group of 16 columns is off by a factor", [](double value, int row, int column) {
            return value * (2 + sin(row * 4 + (column >> 4)));
        }));
    EXPECT_TRUE(say(
        "group of 32 columns is off by an amount",
        [](double value, int row, int column) { return value + sin(row * 2 + (column >> 5)); }));
    fill([&](int, int column) { return 1 + column + draw() / 9; });
    EXPECT_TRUE(say("Each row is off by a factor",
                    [](double value, int row, int) { return value * (0.5 + sin(row) / 20); }));
}

TEST_F(Errors, AWrongFunctionIsNamed) {
    EXPECT_TRUE(say("a function of the expected value",
                    [](double value, int, int) { return value + sin(3 * value) / 99; }));
    EXPECT_TRUE(say("should all be negative",
                    [](double value, int, int) { return value < 0 ? value / 2 : value; }));
    EXPECT_TRUE(
        say("the right signs", [&](double value, int, int) { return value * exp(draw()); }));
}

TEST_F(Errors, RowsThatKeepTheirLengthOrSumAreNamed) {
    EXPECT_TRUE(say("rotated", [&](double value, int row, int column) {
        return value * cos(row) + at(row, column ^ 1) * sin(column % 2 == 0 ? row : -row);
    }));
    fill([&](int, int) { return exp(draw()); });
    EXPECT_TRUE(say("the right sum", [&](double value, int row, int column) {
        return (value + at(row, column ^ 5)) / 2;
    }));
}

TEST_F(Errors, ATrendIsNamed) {
    EXPECT_TRUE(
        say("causal mask", [&](double value, int row, int) { return value + draw() / (1 + row); }));
    EXPECT_TRUE(say("grow along dimension 2", [&](double value, int, int column) {
        return value + draw() * (1 + column) / 99;
    }));
}

TEST_F(Errors, ScatteredRowsAreNoBlock) {
    const auto zeroed = [](double value, int row, int) { return is_unlucky(row) ? 0 : value; };
    EXPECT_TRUE(say("overflows", zeroed));
    EXPECT_FALSE(say("only in rows", zeroed));
    EXPECT_TRUE(say("running maximum", [&](double value, int row, int) {
        return is_unlucky(row) ? value + draw() : value;
    }));
    EXPECT_TRUE(say("lost updates", [&](double value, int row, int) {
        return is_unlucky(row) ? (value + draw()) / 2 : value;
    }));
    shape = {12, 4, columns};
    EXPECT_TRUE(say("whole heads",
                    [&](double value, int row, int) { return row / 4 % 3 == 1 ? value : draw(); }));
}

TEST_F(Errors, OnlySmallErrorsSuggestPrecision) {
    EXPECT_TRUE(say("float32", [&](double value, int, int) { return value + draw() / 99; }));
    EXPECT_TRUE(say("16-bit", [](double value, int, int) { return std::round(value * 64) / 64; }));
    EXPECT_TRUE(
        say("too low", [&](double value, int, int) { return value - exp(2 * draw()) / 99; }));
    EXPECT_TRUE(say("to be added", [&](double value, int, int) { return value + draw() / 2; }));
    EXPECT_TRUE(say("to be missing", [&](double value, int, int) { return (value + draw()) / 2; }));
    EXPECT_TRUE(
        say("only in part", [&](double value, int, int) { return 0.6 * value + 0.8 * draw(); }));
    EXPECT_TRUE(say("varies more", [&](double value, int, int) { return 2 * value + draw(); }));
    EXPECT_TRUE(say("hardly correlates", [&](double, int, int) { return draw() / 999; }));
}

}  // namespace
}  // namespace warpjudge
