#include "problem/formats/sol_axes.hpp"

#include <fmt/format.h>

#include <cctype>
#include <cmath>
#include <stdexcept>

#include "base/text.hpp"

namespace warpjudge {
namespace {

constexpr size_t most_expression_bytes = 500;  // which also bounds the recursion

/// Whole numbers are exact in a double up to this.
constexpr double largest_axis_value = 0x1p53;

// NOLINTBEGIN(misc-no-recursion)
class AxisExpression {
  public:
    AxisExpression(std::string_view text, const AxisSizes& sizes) : rest_(text), sizes_(sizes) {}

    double whole() {
        const double value = sum();
        if (!rest_.empty()) refuse_rest();
        return value;
    }

  private:
    double sum() {
        double value = product();
        while (true) {
            if (take("+")) {
                value = bounded(value + product());
            } else if (take("-")) {
                value = bounded(value - product());
            } else {
                return value;
            }
        }
    }

    double product() {
        double value = signed_power();
        while (true) {
            if (take("*")) {
                value = bounded(value * signed_power());
            } else if (take("//")) {
                const double by = divisor();
                value = bounded(std::round((value - modulo(value, by)) / by));
            } else if (take("/")) {
                value = bounded(value / divisor());
            } else if (take("%")) {
                value = modulo(value, divisor());
            } else {
                return value;
            }
        }
    }

    double signed_power() {
        if (take("-")) return -signed_power();
        if (take("+")) return signed_power();
        const double base = atom();
        return take("**") ? bounded(std::pow(base, signed_power())) : base;
    }

    double atom() {
        if (take("(")) {
            const double value = sum();
            if (!take(")")) refuse_rest();
            return value;
        }
        const auto is_in_word = [](unsigned char c) {
            return std::isalnum(c) != 0 || c == '_' || c == '.' || c >= 0x80;
        };
        const std::string_view word(rest_.begin(), std::ranges::find_if_not(rest_, is_in_word));
        if (word.empty()) refuse_rest();
        rest_.remove_prefix(word.size());
        if (const auto axis = sizes_.find(word); axis != sizes_.end())
            return static_cast<double>(axis->second);
        const auto number = parse_number<double>(word);
        if (number && std::isfinite(*number)) return bounded(*number);
        throw std::invalid_argument(fmt::format(
            "uses '{}', which is no number, and no axis that is known by then", shorten(word, 80)));
    }

    double divisor() {
        const double value = signed_power();
        if (value == 0) throw std::invalid_argument("divides by zero");
        return value;
    }

    /// It has the divisor's sign, as in Python.
    static double modulo(double value, double by) {
        const double left = std::fmod(value, by);
        return left != 0 && (left < 0) != (by < 0) ? left + by : left;
    }

    static double bounded(double value) {
        if (std::fabs(value) < largest_axis_value) return value;
        throw std::invalid_argument("has a value that is undefined, or beyond 2^53");
    }

    bool take(std::string_view token) {
        rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\n"), rest_.size()));
        if (!rest_.starts_with(token)) return false;
        rest_.remove_prefix(token.size());
        return true;
    }

    [[noreturn]] void refuse_rest() const {
        if (rest_.empty()) throw std::invalid_argument("ends too early");
        throw std::invalid_argument(
            fmt::format("may hold only axes, numbers, brackets and + - * / // % **, not '{}'",
                        shorten(rest_, 40)));
    }

    std::string_view rest_;
    const AxisSizes& sizes_;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

int64_t evaluate_axis(std::string_view expression, const AxisSizes& sizes) {
    if (expression.size() > most_expression_bytes)
        throw std::invalid_argument(fmt::format("is longer than {} bytes", most_expression_bytes));
    const double value = AxisExpression(expression, sizes).whole();
    if (value != std::floor(value))
        throw std::invalid_argument(fmt::format("gives {}, which is no whole number", value));
    return static_cast<int64_t>(value);
}

}  // namespace warpjudge
