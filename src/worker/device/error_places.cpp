#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "base/text.hpp"
#include "worker/device/error_clues.hpp"

namespace warpjudge {
namespace {

using Range = Whereabouts::Range;

constexpr int64_t fewest_for_a_period = 24;

constexpr const char* tail_fix =
    "Handle the last, partial block: round the grid and the loops up, and mask what is past the "
    "end.";

/// One dimension, and where along it the wrong elements lie.
struct Axis {
    Range range;
    int64_t size = 0;
    std::string noun;    ///< "column"
    std::string suffix;  ///< " of dimension 1"

    int64_t extent() const { return range.last - range.first + 1; }

    /// Whether so many wrong elements would hardly miss the rest of it by chance.
    bool is_confined(int64_t wrong) const {
        // Errors come in whole rows, so a few right ones at either end say nothing.
        constexpr int64_t fewest_right_places = 16;
        if (size - extent() < std::min(fewest_right_places, (size + 3) / 4)) return false;
        const double share = static_cast<double>(extent()) / static_cast<double>(size);
        return static_cast<double>(wrong - 1) * std::log(share) < std::log(1e-4);
    }

    std::string places() const {
        if (extent() == 1) return fmt::format("{} {}{}", noun, range.first, suffix);
        return fmt::format("{} {} to {}{}", noun == "index" ? "indices" : noun + "s", range.first,
                           range.last, suffix);
    }
};

std::vector<Axis> axes_of(const Whereabouts& found, const std::vector<int64_t>& shape) {
    // Further dimensions were counted as one, whose indices would mean nothing to the reader.
    const size_t most = Whereabouts::most_axes - (shape.size() > Whereabouts::most_axes ? 1 : 0);
    std::vector<Axis> axes;
    for (size_t from_end = 0; from_end < std::min(shape.size(), most); ++from_end) {
        const size_t dimension = shape.size() - 1 - from_end;
        Axis axis{found.axes[Whereabouts::most_axes - 1 - from_end], shape[dimension], "index",
                  fmt::format(" of dimension {}", dimension)};
        if (from_end < 2) axis = {axis.range, axis.size, from_end == 0 ? "column" : "row", ""};
        if (from_end >= 2 && dimension == 0) axis = {axis.range, axis.size, "batch item", ""};
        if (shape.size() == 1) axis.noun = "element";
        axes.insert(axes.begin(), axis);
    }
    return axes;
}

Clue clue_from_one_axis(const Axis& axis) {
    const std::string places = axis.places();
    const bool is_first = axis.range.first == 0;
    if (axis.noun == "column" && 2 * axis.extent() == axis.size &&
        (is_first || axis.range.last == axis.size - 1)) {
        return {
            fmt::format("Only the {} half is wrong: {}.", is_first ? "first" : "second", places),
            "Check that half's formula: its sign and its partner, as in a rotary pair or a gate."};
    }
    if (axis.range.last == axis.size - 1 && 2 * axis.extent() <= axis.size)
        return {fmt::format("Only the last are wrong: {}.", places), tail_fix, true};
    if (axis.range.last == axis.size - 1) {
        return {fmt::format("The start is right, and the errors lie in {}.", places),
                "Check what starts there: a stride or offset along that dimension, what is carried "
                "from one block to the next, or a window's edge."};
    }
    if (is_first && 2 * axis.extent() <= axis.size) {
        return {fmt::format("Only the first are wrong: {}.", places),
                "Check where the loop starts, what its first step starts from, and the padding.",
                true};
    }
    return {
        fmt::format("The errors lie only in {}.", places),
        axis.noun == "index"
            ? "Check which inputs that index selects, such as a head's keys or a channel's group."
            : "Check the offset and the bounds of the block that computes those."};
}

std::optional<Clue> clue_from_period(const Axis& axis) {
    const int fixed_bits = std::countr_zero(axis.range.bits_in_all ^ axis.range.bits_in_any);
    if (fixed_bits == 0 || fixed_bits >= 63) return std::nullopt;
    const uint64_t period = uint64_t{1} << fixed_bits;
    return Clue{fmt::format("Only one {} in {} is wrong, at place {} in each group{}.", axis.noun,
                            period, axis.range.bits_in_all % period, axis.suffix),
                "Check that lane of each vector, pair or tile: its index, its sign and its mask."};
}

}  // namespace

std::optional<Clue> clue_from_places(const Whereabouts& found, const std::vector<int64_t>& shape) {
    const int64_t elements =
        std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
    if (found.wrong == 0 || found.wrong == elements) return std::nullopt;
    const std::vector<Axis> axes = axes_of(found, shape);
    std::vector<Axis> confined = axes;
    std::erase_if(confined, [&](const Axis& axis) { return !axis.is_confined(found.wrong); });
    const int64_t run = found.flat.last - found.flat.first + 1;
    const bool ends_tensor =
        found.flat.last == elements - 1 && 2 * run <= elements && 2 * found.wrong > run;
    if (ends_tensor && (confined.size() != 1 || run % shape.back() != 0))
        return Clue{fmt::format("Only the last {} of the tensor {} wrong.",
                                count_of(run, "element"), run == 1 ? "is" : "are"),
                    tail_fix, true};
    if (found.wrong < fewest_for_a_clue) return std::nullopt;
    for (auto axis = axes.rbegin(); axis != axes.rend() && found.wrong >= fewest_for_a_period;
         ++axis) {
        if (auto clue = clue_from_period(*axis)) return clue;
    }
    if (confined.size() == 1) return clue_from_one_axis(confined.front());
    if (!confined.empty()) {
        std::string places;
        for (const Axis& axis : confined) places += (places.empty() ? "" : ", ") + axis.places();
        return Clue{fmt::format("The errors lie in one tile: {}.", places),
                    "Check the offset and the mask of the block that computes that tile."};
    }
    return std::nullopt;
}

}  // namespace warpjudge
