#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <numeric>

#include "base/text.hpp"
#include "worker/device/error_clues.hpp"

namespace warpjudge {
namespace {

// An explanation may leave this share of the errors' squares.
constexpr double most_left_unexplained = 0.1;
constexpr double most_left_by_an_exact_fit = 0.03;

// Rounding to 16 bits leaves much of a small factor or curve unexplained, and neither fits by
// chance.
constexpr double most_left_by_one_rule = 0.3;

// An error that drifts along a row is nearly constant in each group too.
constexpr double most_left_by_steps = 0.003;

double factor_of(const Pairs& pairs) {
    const double squares = expected_squares(pairs);
    const double products =
        sum_over(pairs, [](const Pair& pair) { return pair.actual * pair.expected; });
    return squares > 0 ? products / squares : 1;
}

double offset_of(const Pairs& pairs) {
    return sum_over(pairs, std::mem_fn(&Pair::error)) / static_cast<double>(pairs.size());
}

/// A way to explain a group's errors with a few numbers.
struct Fit {
    double (*squares_left)(const Pairs&);
    size_t numbers;
};

double left_by_factor(const Pairs& pairs) {
    const double factor = factor_of(pairs);
    return sum_over(
        pairs, [&](const Pair& pair) { return squared(pair.actual - factor * pair.expected); });
}

constexpr Fit by_factor{left_by_factor, 1};
constexpr Fit by_offset{[](const Pairs& pairs) { return error_squares(centred(pairs)); }, 1};
constexpr Fit by_both{[](const Pairs& pairs) { return left_by_factor(centred(pairs)); }, 2};

/// An output near 0, or near a constant, has errors that follow the reference whatever it holds.
/// So a fit that scales must explain the output as well as the errors.
double squares_to_explain(const Pairs& pairs) {
    return std::min(error_squares(pairs), actual_squares(centred(pairs)));
}

/// The share of the squares that is left when each group has a fit of its own.
double left_by(const Fit& fit, const Lines& groups) {
    // Among many groups even pairs, such as two experts' weights, do not fit by chance.
    const size_t least_size = (groups.size() < 16 ? 3 : 2) * fit.numbers;
    double after = 0;
    for (const Pairs& group : groups) {
        const auto size = static_cast<double>(group.size());
        // Each number that is fitted would explain one element's error by chance.
        after += group.size() < least_size
                     ? error_squares(group)
                     : fit.squares_left(group) * size / (size - static_cast<double>(fit.numbers));
    }
    const Pairs all = all_of(groups);
    const double before = &fit == &by_offset ? error_squares(all) : squares_to_explain(all);
    return before > 0 ? after / before : 1;
}

/// The share that is left by any smooth function of the expected value.
double left_by_curve(Pairs all) {
    const double before = squares_to_explain(all);
    if (all.size() < 64 || before == 0) return 1;
    std::ranges::sort(all, {}, &Pair::expected);
    double steps = 0;
    for (size_t at = 1; at < all.size(); ++at)
        steps += squared(all[at].error() - all[at - 1].error());
    return steps / 2 / before;
}

/// The share that is left by a number for each row times one for each column. With `scales_rows`,
/// each row has a factor too, which is what a wrong mean and variance leave under a weight and
/// bias.
double left_by_product(Lines rows, bool scales_rows) {
    const size_t width = rows.front().size();
    const double before = squares_to_explain(all_of(rows));
    if (rows.size() < 8 || width < 8 || before == 0) return 1;
    Lines columns = columns_of(rows);
    // Any one line is such a product.
    const auto has_most = [half = error_squares(all_of(rows)) / 2](const Pairs& line) {
        return error_squares(line) > half;
    };
    if (std::ranges::any_of(rows, has_most) || std::ranges::any_of(columns, has_most)) return 1;
    for (Pairs& column : columns) {
        const Pairs around_mean = centred(column);
        for (size_t at = 0; at < column.size(); ++at)
            column[at] = {around_mean[at].expected + column[at].error(), around_mean[at].expected};
    }
    rows = columns_of(columns);
    std::vector<double> weights(width);
    std::ranges::transform(*std::ranges::max_element(rows, {}, error_squares), weights.begin(),
                           &Pair::error);
    // Least squares, in turn for the rows' numbers and for the columns'.
    double after = before;
    for (int round = 0; round < 8; ++round) {
        const double length =
            std::inner_product(weights.begin(), weights.end(), weights.begin(), 0.0);
        if (length == 0) break;
        std::vector<double> next(width);
        after = 0;
        for (const Pairs& row : rows) {
            Pair along;
            for (size_t at = 0; at < width; ++at) {
                along.actual += row[at].actual * weights[at] / length;
                along.expected += row[at].expected * weights[at] / length;
            }
            Pairs rest(width);
            for (size_t at = 0; at < width; ++at)
                rest[at] = {row[at].actual - along.actual * weights[at],
                            row[at].expected - along.expected * weights[at]};
            const double factor = scales_rows ? factor_of(rest) : 1;
            const double shift =
                (along.actual - factor * along.expected) * std::sqrt(length / before);
            for (size_t at = 0; at < width; ++at) {
                after += squared(rest[at].actual - factor * rest[at].expected);
                next[at] += shift * (row[at].actual - factor * row[at].expected);
            }
        }
        weights = next;
    }
    return after / before;
}

Lines groups_of(const Lines& rows, ptrdiff_t size) {
    Lines groups;
    for (const Pairs& row : rows) {
        for (ptrdiff_t at = 0; at < std::ssize(row); at += size)
            groups.emplace_back(row.begin() + at,
                                row.begin() + std::min(at + size, std::ssize(row)));
    }
    return groups;
}

/// Explanations are offered from the simplest on, and a later one must be clearly better.
struct BestFit {
    std::optional<Clue> clue;
    double left = INFINITY;
    double negligible = 0;  ///< a share that rounding alone could account for

    void offer(double share, std::string description, std::string fix,
               double most = most_left_unexplained) {
        if (!(share < most && 2 * share + negligible < left)) return;
        if (share > most_left_by_an_exact_fit + negligible)
            description.replace(0, 1, "Roughly, " + lower_case(description.substr(0, 1)));
        clue = Clue{std::move(description), std::move(fix)};
        left = share;
    }
};

void offer_one_rule(BestFit& best, const Pairs& pairs, bool is_everywhere) {
    const char* subject = is_everywhere ? "The output is" : "The wrong elements are";
    const char* scope = is_everywhere ? " throughout" : "";
    const double factor = factor_of(pairs);
    const auto digits = static_cast<int>(std::clamp(3 - std::log10(fabs(factor - 1)), 3.0, 9.0));
    best.offer(left_by(by_factor, {pairs}),
               fmt::format("{} {:.{}g} times the reference's{}.", subject, factor,
                           is_finite(factor) ? digits : 3, scope),
               "Check each scale and count that it multiplies or divides by, such as n or n - 1.",
               most_left_by_one_rule);
    best.offer(
        left_by(by_offset, {pairs}),
        fmt::format("{} off by {:+.3g}{}.", subject, offset_of(pairs), scope),
        "Look for a constant that is missing or added twice, or a sum that does not start at 0.");
    const double slope = factor_of(centred(pairs));
    const double shift =
        sum_over(pairs, [&](const Pair& pair) { return pair.actual - slope * pair.expected; });
    best.offer(left_by(by_both, {pairs}),
               fmt::format("{} {:.4g} times the reference's, {:+.3g}.", subject, slope,
                           shift / static_cast<double>(pairs.size())),
               "Check a scale and the offset that goes with it: a mean, a zero point, or a term "
               "that is blended in.");
}

void offer_lines(BestFit& best, const Lines& rows, bool are_all_rows) {
    // Rounding leaves much of a small factor unexplained, and long rows do not fit by chance.
    const double most_left_by_factors =
        rows.front().size() >= 32 ? most_left_by_one_rule : most_left_unexplained;
    const std::string each_row = are_all_rows ? "Each row" : "Each wrong row";
    const Lines columns = columns_of(rows);
    best.offer(left_by(by_offset, columns), "Each column is off by an amount of its own.",
               "Check that the bias is added once, at its own index.");
    best.offer(left_by(by_factor, columns), "Each column is off by a factor of its own.",
               "Check that the weight or scale is applied once, at its own index.");
    best.offer(left_by(by_factor, rows), each_row + " is off by a factor of its own.",
               "Check what each row is divided by: that it is applied, that its sum or maximum "
               "takes in every element, and its epsilon.",
               most_left_by_factors);
    best.offer(left_by(by_offset, rows), each_row + " is off by an amount of its own.",
               "Check what is added to each row: its bias, or a mean or sum that must take in "
               "every element.");
    best.offer(left_by(by_both, columns), "Each column has a scale and a shift of its own.",
               "Check each column's mean and variance, or its weight and bias.");
    const char* statistics =
        "Check each row's mean and variance: which elements they take in, their count and the "
        "epsilon.";
    best.offer(left_by(by_both, rows), each_row + " has a scale and a shift of its own.",
               statistics);
    best.offer(
        left_by_product(rows, false),
        "Each error is a number for its row times one for its column.",
        "Look for one term too few or too many in each sum, or for a wrong mean of each row.");
    best.offer(
        left_by_product(rows, true),
        each_row + " has a scale and a shift of its own, before each column's weight and bias.",
        statistics);
}

}  // namespace

std::optional<Clue> clue_from_fits(const Excerpt& excerpt, bool is_everywhere) {
    const Lines rows = wrong_lines_of(excerpt.rows);
    const Pairs all = all_of(rows);
    if (error_squares(all) == 0) return std::nullopt;
    BestFit best;
    best.negligible =
        std::clamp(squared(0x1p-8) * expected_squares(all) / error_squares(all), 0.002, 0.03);
    offer_one_rule(best, all, is_everywhere && 2 * rows.size() > excerpt.rows.size());
    if (excerpt.rows.size() > 1) offer_lines(best, rows, rows.size() == excerpt.rows.size());
    for (ptrdiff_t size = 1024; size >= 8 && excerpt.has_whole_rows(); size /= 2) {
        if (size >= excerpt.shape.back()) continue;
        const Lines groups = groups_of(rows, size);
        best.offer(left_by(by_factor, groups),
                   fmt::format("Each group of {} columns is off by a factor of its own.", size),
                   "Check the index of each group's scale, or a sum or maximum that covers only "
                   "one block.",
                   most_left_by_steps);
        best.offer(left_by(by_offset, groups),
                   fmt::format("Each group of {} columns is off by an amount of its own.", size),
                   "Check what is carried from one block to the next, or each group's zero point.",
                   most_left_by_steps);
    }
    if (excerpt.is_whole) return best.clue;
    best.offer(
        left_by_curve(all), "The error is a function of the expected value.",
        "Check the last function applied: which activation or approximation, and its constants.",
        most_left_by_one_rule);
    const Pairs wrong = wrong_of(all);
    if (!best.clue && wrong.size() >= 16) offer_one_rule(best, wrong, false);
    return best.clue;
}

std::optional<Clue> clue_from_row_totals(const Excerpt& excerpt) {
    const Lines rows = wrong_lines_of(excerpt.rows);
    if (!excerpt.has_whole_rows() || excerpt.is_whole || std::ssize(rows) < fewest_for_a_clue)
        return std::nullopt;
    Pairs lengths;
    Pairs sums;
    for (const Pairs& row : rows) {
        lengths.push_back({std::sqrt(actual_squares(row)), std::sqrt(expected_squares(row))});
        sums.push_back({sum_over(row, std::mem_fn(&Pair::actual)),
                        sum_over(row, std::mem_fn(&Pair::expected))});
    }
    const Pairs all = all_of(rows);
    // Independent errors would move each row's sum by all of their squares, and its length by one
    // element's share.
    const double by_chance = error_squares(all);
    // Rows that are normalised have the same length whatever they hold.
    if (error_squares(lengths) <
        0.02 * std::min(by_chance / static_cast<double>(excerpt.shape.back()),
                        expected_squares(centred(lengths)))) {
        return Clue{"Each wrong row has the right length, as if rotated by another angle.",
                    "Check the rotation: its position and frequency, its sign, and which elements "
                    "are paired."};
    }
    const auto is_share = [](const Pair& pair) { return pair.actual >= 0 && pair.expected >= 0; };
    if (error_squares(sums) >= 0.01 * by_chance || !std::ranges::all_of(all, is_share))
        return std::nullopt;
    return Clue{
        "Each row has the right sum, shared out differently.",
        "Check the scores before they are normalised: their scale or temperature, and their mask."};
}

}  // namespace warpjudge
