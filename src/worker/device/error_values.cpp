#include <fmt/format.h>

#include <algorithm>

#include "worker/device/error_clues.hpp"

namespace warpjudge {
namespace {

std::optional<Clue> clue_from_shift(const Lines& lines, std::string_view noun) {
    const double before = error_squares(all_of(lines));
    for (const ptrdiff_t shift : {1, -1}) {
        Pairs shifted;
        for (const Pairs& line : lines) {
            for (ptrdiff_t at = 1; at + 1 < std::ssize(line); ++at)
                shifted.push_back({line[at].actual, line[at + shift].expected});
        }
        if (shifted.size() < 8 || error_squares(shifted) >= 0.01 * before) continue;
        return Clue{
            fmt::format("Each {} holds what belongs in the one {} it.", noun,
                        shift > 0 ? "after" : "before"),
            "Look for an index that is off by one, or an inclusive scan for an exclusive one."};
    }
    return std::nullopt;
}

std::optional<Clue> clue_from_order(const Excerpt& excerpt) {
    if (!excerpt.has_whole_rows()) return std::nullopt;
    Pairs sorted;
    for (Pairs row : excerpt.rows) {
        Pairs by_expected = row;
        std::ranges::sort(row, {}, &Pair::actual);
        std::ranges::sort(by_expected, {}, &Pair::expected);
        for (size_t at = 0; at < row.size(); ++at)
            sorted.push_back({row[at].actual, by_expected[at].expected});
    }
    if (error_squares(sorted) >= 1e-4 * error_squares(all_of(excerpt.rows))) return std::nullopt;
    return Clue{
        "Each row holds the right values in another order.",
        "Check the layout of the last dimension: interleaved or in halves, rising or falling."};
}

std::optional<Clue> clue_from_whole_numbers(const Pairs& all) {
    std::vector<double> errors;
    for (const Pair& pair : all) {
        if (pair.actual != pair.expected) errors.push_back(pair.error());
    }
    if (std::ssize(errors) < fewest_for_a_clue) return std::nullopt;
    const auto [least, most] = std::ranges::minmax(errors);
    if (least == most && errors.size() == all.size()) {
        return Clue{fmt::format("Every number is off by {:+g}.", most),
                    "Check the base of the indices, or the zero point."};
    }
    if (least < -1 || most > 1) return std::nullopt;
    const auto is_nearer_zero = [](const Pair& pair) {
        return fabs(pair.actual) <= fabs(pair.expected);
    };
    if (least < 0 && most > 0 && std::ranges::all_of(all, is_nearer_zero) && errors.size() >= 16)
        return Clue{"The wrong numbers are off by one, towards zero.",
                    "Round to nearest before the cast, which truncates, and check the scale."};
    const char* direction = least > 0 ? "too high" : most < 0 ? "too low" : "off";
    return Clue{
        fmt::format("The wrong numbers are {} by one.", direction),
        "Check the scale, and the rounding: to nearest with ties to even, down or towards zero."};
}

/// An image's first and last rows are wrong throughout, so it goes by most rows.
std::optional<Clue> clue_from_border(const Excerpt& excerpt) {
    const size_t width = excerpt.rows.front().size();
    const size_t margin = std::min<size_t>(width / 4, 8);
    if (!excerpt.has_whole_rows() || margin == 0) return std::nullopt;
    const auto is_wrong_at_both_ends = [&](const Pairs& row) {
        const auto errors_in = [&](size_t from, size_t count) {
            return error_squares(std::span(row).subspan(from, count));
        };
        const double at_an_end = std::min(errors_in(0, margin), errors_in(width - margin, margin));
        return 100 * errors_in(margin, width - 2 * margin) < at_an_end;
    };
    const auto rows = std::ranges::count_if(excerpt.rows, is_wrong_at_both_ends);
    if (rows < fewest_for_a_clue || 2 * rows < std::ssize(excerpt.rows)) return std::nullopt;
    return Clue{"The errors lie along the border.",
                "Check the padding: what stands for the elements beyond each edge."};
}

/// Whether the reference gives one and the same value wherever the two clearly differ.
std::optional<Clue> clue_from_limit(const Pairs& all) {
    const auto error_of = [](const Pair& pair) { return fabs(pair.error()); };
    const double largest = error_of(std::ranges::max(all, {}, error_of));
    Pairs wrong = all;
    std::erase_if(wrong, [&](const Pair& pair) { return error_of(pair) <= 0.1 * largest; });
    if (std::ssize(wrong) < fewest_for_a_clue || wrong.size() == all.size()) return std::nullopt;
    const auto [least, most] = std::ranges::minmax(wrong, {}, &Pair::expected);
    const auto is_at_an_end = [&](const Pair& pair) {
        return pair.expected == least.expected || pair.expected == most.expected;
    };
    if (!std::ranges::all_of(wrong, is_at_an_end)) return std::nullopt;
    if (least.expected == 0 && most.expected == 0)
        return Clue{"The wrong elements should be zero.", "Look for a missing ReLU or mask."};
    const auto [lowest, highest] = std::ranges::minmax(all, {}, &Pair::expected);
    const auto is_extreme = [&](const Pair& pair) {
        return pair.expected == lowest.expected || pair.expected == highest.expected;
    };
    const bool has_others = !std::ranges::all_of(all, is_extreme);
    if (!has_others || !is_extreme(least) || !is_extreme(most)) return std::nullopt;
    return Clue{"The wrong elements should be at the end of the reference's range.",
                "Look for a missing clamp: saturate before converting to a narrower type."};
}

/// Whether the first few wrong lines each hold another line of the reference's.
std::optional<Clue> clue_from_copies(const Lines& lines, std::string_view noun, int64_t start) {
    if (lines.front().size() < 8) return std::nullopt;
    std::optional<Clue> clue;
    int64_t checked = 0;
    for (int64_t at = 0; at < std::ssize(lines) && checked < fewest_for_a_clue; ++at) {
        const Pairs& line = lines[at];
        if (std::ranges::none_of(line, &Pair::is_wrong)) continue;
        const double close = 1e-3 * std::min(error_squares(line), actual_squares(centred(line)));
        const auto source = std::ranges::find_if(lines, [&](const Pairs& other) {
            double sum = 0;
            for (size_t place = 0; place < line.size() && sum < close; ++place)
                sum += squared(line[place].actual - other[place].expected);
            return sum < close;
        });
        if (source == lines.end()) return std::nullopt;
        if (checked++ > 0) continue;
        clue = Clue{
            fmt::format("Whole {0}s are misplaced: {0} {1} holds what belongs in {0} {2}.", noun,
                        start + at, start + (source - lines.begin())),
            fmt::format("Check the index, stride and offset by which each {} is read or stored.",
                        noun)};
    }
    return clue;
}

/// Whether the reference's sign tells which elements are wrong.
std::optional<Clue> clue_from_signs(const Pairs& all) {
    const Pairs wrong = wrong_of(all);
    const auto is_negative = [](const Pair& pair) { return pair.expected < 0; };
    const auto is_positive = [](const Pair& pair) { return pair.expected > 0; };
    if (wrong.size() < 24 || !std::ranges::all_of(wrong, is_negative) ||
        3 * std::ranges::count_if(all, is_positive) < std::ssize(all))
        return std::nullopt;
    return Clue{
        "The wrong elements should all be negative.",
        "Check what happens below zero: the activation's branch, a signed type, or rounding."};
}

std::optional<Clue> clue_from_constant(const Pairs& wrong) {
    if (wrong.size() < 16) return std::nullopt;
    const auto [least, most] = std::ranges::minmax(wrong, {}, &Pair::actual);
    if (least.actual != most.actual) return std::nullopt;
    return Clue{fmt::format("The wrong elements all hold {:g}.", most.actual),
                "Check the value that stands for masked elements, and each initial value."};
}

}  // namespace

std::optional<Clue> clue_from_kinds(const Whereabouts& found) {
    const auto nearly_all = [&](int64_t count) {
        return count > 0 && 10 * count >= 9 * found.wrong;
    };
    if (found.not_finite > 0) {
        return Clue{found.not_finite == found.wrong
                        ? "The wrong elements are NaN or infinite."
                        : fmt::format("{} of the wrong elements {} NaN or infinite.",
                                      found.not_finite, found.not_finite == 1 ? "is" : "are"),
                    "Look for an overflow, as of exp() before the maximum is taken off, for 0 / 0, "
                    "and for memory that was never written."};
    }
    const auto subject = [&](int64_t count) { return count == found.wrong ? "The" : "Most"; };
    if (nearly_all(found.zeros)) {
        return Clue{
            fmt::format("{} wrong elements are zero.", subject(found.zeros)),
            "Check that the grid and the loops reach those elements, and that no mask hides them."};
    }
    if (nearly_all(found.negated))
        return Clue{
            fmt::format("{} wrong elements have the opposite sign.", subject(found.negated)),
            "Check the order of each subtraction, and each sign."};
    return std::nullopt;
}

std::optional<Clue> clue_from_clamping(const Excerpt& excerpt) {
    const Pairs all = all_of(excerpt.rows);
    const Pairs wrong = wrong_of(all);
    const auto [least, most] = std::ranges::minmax(all, {}, &Pair::actual);
    const auto raised = std::ranges::count_if(
        wrong, [&](const Pair& pair) { return pair.actual == least.actual && pair.error() > 0; });
    const auto lowered = std::ranges::count_if(
        wrong, [&](const Pair& pair) { return pair.actual == most.actual && pair.error() < 0; });
    if (std::ssize(wrong) < fewest_for_a_clue || raised + lowered != std::ssize(wrong) ||
        least.actual == most.actual)
        return std::nullopt;
    if (lowered == 0) {
        return Clue{
            fmt::format("The output is the reference's, but never below {:g}.", least.actual),
            "Start a running maximum, and its padding, at -infinity, or remove a ReLU or clamp."};
    }
    if (raised == 0) {
        return Clue{
            fmt::format("The output is the reference's, but never above {:g}.", most.actual),
            "Start a running minimum at infinity, or check the upper limit of a clamp or type."};
    }
    return Clue{fmt::format("The output is the reference's, cut off at {:g} and {:g}.",
                            least.actual, most.actual),
                "Check the limits of the clamp, and the range of each type on the way."};
}

std::optional<Clue> clue_from_values(const Excerpt& excerpt) {
    const Lines columns = columns_of(excerpt.rows);
    const Pairs all = all_of(excerpt.rows);
    if (auto clue = clue_from_shift(excerpt.rows, "column")) return clue;
    if (auto clue = clue_from_shift(columns, "row")) return clue;
    if (auto clue = clue_from_order(excerpt)) return clue;
    if (auto clue = clue_from_copies(excerpt.rows, "row", excerpt.top)) return clue;
    if (auto clue = clue_from_copies(columns, "column", excerpt.left)) return clue;
    if (auto clue = clue_from_border(excerpt)) return clue;
    if (auto clue = clue_from_limit(all)) return clue;
    if (auto clue = clue_from_constant(wrong_of(all))) return clue;
    if (auto clue = clue_from_signs(all)) return clue;
    return excerpt.is_whole ? clue_from_whole_numbers(all) : std::nullopt;
}

}  // namespace warpjudge
