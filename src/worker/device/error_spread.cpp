#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "worker/device/error_clues.hpp"

namespace warpjudge {
namespace {

/// How the output goes with the reference, which tells what became of a sum's terms.
enum class Likeness { unrelated, lacking, added, rescaled, partial };

Likeness likeness_of(const Pairs& pairs) {
    const Pairs all = centred(pairs);
    const double products =
        sum_over(all, [](const Pair& pair) { return pair.actual * pair.expected; });
    if (products <= 0.2 * std::sqrt(actual_squares(all) * expected_squares(all)))
        return Likeness::unrelated;
    // This is -1 if independent terms are left out, 0 if some are added, and -0.5 if some are
    // replaced.
    const double slope = (products - expected_squares(all)) / error_squares(all);
    if (fabs(slope + 1) < 0.25) return Likeness::lacking;
    if (fabs(slope) < 0.2) return Likeness::added;
    return slope > 0 || slope < -1 ? Likeness::rescaled : Likeness::partial;
}

/// The elements at each index of one dimension, as far as the excerpt reaches.
std::map<int64_t, Pairs> slices_of(const Excerpt& excerpt, size_t dimension) {
    int64_t stride = 1;
    for (size_t later = dimension + 1; later < excerpt.shape.size(); ++later)
        stride *= excerpt.shape[later];
    std::map<int64_t, Pairs> slices;
    for (int64_t row = 0; row < std::ssize(excerpt.rows); ++row) {
        int64_t at = (excerpt.top + row) * excerpt.shape.back() + excerpt.left;
        for (const Pair& pair : excerpt.rows[row])
            slices[at++ / stride % excerpt.shape[dimension]].push_back(pair);
    }
    return slices;
}

/// 1 if the errors grow from slice to slice, -1 if they fall, and 0 if chance could do as much.
int trend_of(const std::map<int64_t, Pairs>& slices) {
    std::vector<double> shares;
    for (const auto& [index, slice] : slices) {
        if (expected_squares(slice) > 0)
            shares.push_back(error_squares(slice) / expected_squares(slice));
    }
    // A step from right slices to wrong ones is no trend.
    const double total = std::reduce(shares.begin(), shares.end());
    const double negligible = 1e-4 * total / static_cast<double>(slices.size());
    std::erase_if(shares, [&](double share) { return share <= negligible; });
    const size_t third = shares.size() / 3;
    if (third < 3) return 0;
    // Kendall's test counts the pairs that rise and fall, so one large error cannot sway it.
    double rises = 0;
    for (size_t late = 1; late < shares.size(); ++late) {
        for (size_t early = 0; early < late; ++early)
            rises +=
                (shares[late] > shares[early] ? 1 : 0) - (shares[late] < shares[early] ? 1 : 0);
    }
    const auto count = static_cast<double>(shares.size());
    const double pairs = count * (count - 1) / 2;
    if (fabs(rises) < std::max(0.4 * pairs, 3.5 * std::sqrt(pairs * (2 * count + 5) / 9))) return 0;
    const double first =
        std::reduce(shares.begin(), shares.begin() + static_cast<ptrdiff_t>(third));
    const double last = std::reduce(shares.end() - static_cast<ptrdiff_t>(third), shares.end());
    return rises > 0 ? (last > 2 * first ? 1 : 0) : (first > 2 * last ? -1 : 0);
}

std::optional<Clue> clue_from_direction(const Pairs& wrong, bool is_whole) {
    const auto high =
        std::ranges::count_if(wrong, [](const Pair& pair) { return pair.error() > 0; });
    if (wrong.size() < 12 || 20 * std::min(high, std::ssize(wrong) - high) > std::ssize(wrong))
        return std::nullopt;
    const bool is_high = 2 * high > std::ssize(wrong);
    return Clue{
        fmt::format("Nearly all wrong elements are too {}.", is_high ? "high" : "low"),
        is_whole ? "Check which index wins a tie, and that the search or count takes in every "
                   "element once."
        : is_high
            ? "Look for a term too many in each sum or maximum, such as padding, or too small a "
              "divisor."
            : "Look for elements that each sum or maximum leaves out, or too large a divisor."};
}

Clue clue_from_choices(const Pairs& all) {
    const double most = std::ranges::max(all, {}, &Pair::actual).actual;
    const auto is_beyond = [&](const Pair& pair) { return pair.expected > most; };
    if (std::ranges::count_if(all, is_beyond) >= 2 * fewest_for_a_clue) {
        return {fmt::format("The numbers stop at {:g}, and the reference's go further.", most),
                "Check that the search reaches the last candidates, or the scale and the type's "
                "range."};
    }
    return {"The wrong numbers are scattered.",
            "Check how each is chosen or counted: the scores that are compared, and that each "
            "candidate is taken once."};
}

/// Whether the errors are large enough to flip signs, and flip none.
bool keeps_signs(const Pairs& all, double share) {
    const auto flipped = std::ranges::count_if(
        all, [](const Pair& pair) { return pair.actual * pair.expected < 0; });
    const auto negative =
        std::ranges::count_if(all, [](const Pair& pair) { return pair.expected < 0; });
    const double by_chance = 0.5 * std::min(share, 1.0) * static_cast<double>(negative);
    return share > 0.02 && by_chance > 10 && static_cast<double>(flipped) < 0.05 * by_chance;
}

bool fits_half_precision(double value) {
    int exponent = 0;
    const double mantissa = std::ldexp(std::frexp(value, &exponent), 11);
    return mantissa == std::floor(mantissa);
}

Clue clue_from_likeness(const Pairs& all, double share) {
    const std::string size =
        fmt::format("errors of about {:.0f}% of the values' size", 100 * share);
    switch (likeness_of(all)) {
        case Likeness::unrelated:
            return {
                "The output hardly correlates with the reference.",
                "Check which elements are read: each stride and index, and the order of operands."};
        case Likeness::lacking:
            return {fmt::format("A part of each value seems to be missing, with {}.", size),
                    "Look for terms that each sum leaves out, such as its last block; under a "
                    "softmax, for a missing mask or too small a scale."};
        case Likeness::added:
            return {
                fmt::format("Something unrelated seems to be added to each value, with {}.", size),
                "Look for extra terms or a sum that does not start at 0; under a softmax, for keys "
                "left out or too large a scale."};
        case Likeness::rescaled:
            return {
                fmt::format(
                    "The output follows the reference but varies {}, with {}.",
                    actual_squares(centred(all)) > expected_squares(centred(all)) ? "more" : "less",
                    size),
                "Check each scale inside the computation, such as that of the scores before a "
                "softmax."};
        case Likeness::partial: break;
    }
    return {fmt::format("The output follows the reference only in part, with {}.", size),
            "Look for some terms or one operand read from the wrong place: an offset, a stride or "
            "a mask."};
}

}  // namespace

std::optional<Clue> clue_from_trend(const Excerpt& excerpt) {
    if (excerpt.is_whole) return std::nullopt;
    for (size_t dimension = excerpt.shape.size(); dimension-- > 0;) {
        const int trend = trend_of(slices_of(excerpt, dimension));
        if (trend > 0) {
            return Clue{fmt::format("The errors grow along dimension {}.", dimension),
                        "Check what builds up along it: a carried state and its precision, or an "
                        "angle or offset that depends on the position."};
        }
        if (trend < 0) {
            return Clue{
                fmt::format(
                    "The errors are largest at the start of dimension {}, and fall along it.",
                    dimension),
                "Check which terms each position takes in: a causal mask that is off by one or "
                "missing, or the initial state."};
        }
    }
    return std::nullopt;
}

std::optional<Clue> clue_from_scattered_rows(const Excerpt& excerpt) {
    const Lines rows = wrong_lines_of(excerpt.rows);
    const Pairs all = all_of(rows);
    const Pairs wrong = wrong_of(all);
    // The runs of wrong rows, and whether each starts with a matrix, as a wrong head does.
    const int64_t height = excerpt.shape.size() > 2 ? excerpt.shape[excerpt.shape.size() - 2] : 1;
    std::set<int64_t> starts;  // a block that is wrong in each matrix has only one
    int runs = 0;
    bool are_matrices = height >= 4;
    bool was_wrong = false;
    for (int64_t row = 0; row < std::ssize(excerpt.rows); ++row) {
        const bool is_wrong = std::ranges::any_of(excerpt.rows[row], &Pair::is_wrong);
        if (is_wrong && !was_wrong) {
            ++runs;
            starts.insert(height >= 4 ? (excerpt.top + row) % height : row);
        }
        if (row > 0 && is_wrong != was_wrong && (excerpt.top + row) % height != 0)
            are_matrices = false;
        was_wrong = is_wrong;
    }
    // With few errors in each wrong row, the other rows may be right by chance.
    if (runs < 3 || wrong.size() < 4 * rows.size() || 10 * rows.size() > 9 * excerpt.rows.size())
        return std::nullopt;
    if (are_matrices && actual_squares(wrong) > 0) {
        return Clue{
            "Some whole heads, channels or batch items are wrong, and others right.",
            "Check which inputs each one selects, such as a head's keys or a channel's group."};
    }
    if (starts.size() < 3) return std::nullopt;
    if (actual_squares(wrong) == 0) {
        return Clue{"Some rows are wrongly zero, among rows that are right.",
                    "Look for a divisor that overflows on those rows' data, as a float16 sum of "
                    "squares does, or a test that skips them."};
    }
    const std::string description = "Some rows are wrong, among rows that are right";
    const Likeness likeness = likeness_of(all);
    if (excerpt.is_whole)
        return Clue{description + ".",
                    "Check that each row's maximum or search takes in every element, with its "
                    "sign, and how ties fall."};
    if (likeness == Likeness::unrelated)
        return Clue{description + ".", "Check the index that selects each of those rows' inputs."};
    if (likeness == Likeness::lacking) {
        return Clue{
            description + "; the wrong ones seem to lack terms.",
            "Look for lost updates: where several threads add to one row, use an atomic add."};
    }
    return Clue{description + ".",
                "Check what depends on a row's data: the rescaling when its running maximum grows, "
                "or its length and mask."};
}

bool is_far_off(const Excerpt& excerpt) {
    const Pairs all = all_of(excerpt.rows);
    return 4 * error_squares(all) >= expected_squares(all);
}

std::optional<Clue> clue_from_size(const Excerpt& excerpt) {
    const Pairs all = all_of(wrong_lines_of(excerpt.rows));
    const double squares = expected_squares(all);
    if (auto clue = clue_from_direction(wrong_of(all), excerpt.is_whole)) return clue;
    if (excerpt.is_whole) return clue_from_choices(all);
    if (squares == 0) return std::nullopt;
    if (all.size() == 1) {
        return Clue{fmt::format("That is {:.4g} times the reference's, or off by {:+.3g}.",
                                all[0].actual / all[0].expected, all[0].actual - all[0].expected),
                    "Check the count that it divides by, and that the sum takes in every term."};
    }
    const double share = std::sqrt(error_squares(all) / squares);
    if (keeps_signs(all, share)) {
        return Clue{"The elements have the right signs, but each is off by a factor of its own.",
                    "Check the gate or scale of each element: its function, and which operand it "
                    "is taken from."};
    }
    // Even a long sum in bfloat16 is seldom off by more than this.
    constexpr double most_from_rounding = 0.06;
    if (share > most_from_rounding) return clue_from_likeness(all, share);
    if (all.size() >= 16 && std::ranges::all_of(all, fits_half_precision, &Pair::actual) &&
        !std::ranges::all_of(all, fits_half_precision, &Pair::expected)) {
        return Clue{"The values have no more digits than a 16-bit float.",
                    "Keep the result in float32 until it is stored."};
    }
    return Clue{
        fmt::format(
            "The errors are scattered like rounding errors, at about {:.2g}% of the values' size.",
            100 * share),
        "Keep sums and intermediate values in float32; if they are, look for a small term that is "
        "left out."};
}

}  // namespace warpjudge
