#include "worker/device/error_pattern.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "worker/device/error_clues.hpp"
#include "worker/device/tensors.hpp"

namespace warpjudge {
namespace {

// Where the errors are too large only together, these are the ones to show.
constexpr double notable_share_of_allowed = 0.5;

/// With one more dimension for a complex tensor, and at least one.
std::vector<int64_t> real_shape_of(const Node& tensor) {
    std::vector<int64_t> shape = tensor.layout.shape;
    if (view_of(tensor).count != tensor.layout.element_count()) shape.push_back(2);
    if (shape.empty()) shape.push_back(1);
    return shape;
}

Locate locating(const Differ& differ, const std::vector<int64_t>& shape) {
    Locate locate{differ, {1, 1, 1, 1, 1}};
    for (size_t from_end = 0; from_end < shape.size(); ++from_end) {
        const size_t place =
            Whereabouts::most_axes - 1 - std::min<size_t>(from_end, Whereabouts::most_axes - 1);
        locate.shape[place] *= shape[shape.size() - 1 - from_end];
    }
    return locate;
}

std::vector<std::string> cells_of(const Whereabouts& found, int64_t rows, int64_t columns) {
    std::vector<std::string> cells(std::min<int64_t>(rows, Whereabouts::grid_rows));
    for (size_t row = 0; row < cells.size(); ++row) {
        for (int64_t column = 0; column < std::min<int64_t>(columns, Whereabouts::grid_columns);
             ++column)
            cells[row] += ((found.grid[row] >> column) & 1) != 0 ? '#' : '.';
    }
    return cells;
}

/// Whether the elements would be right had two dimensions been stored the other way round.
std::optional<Clue> clue_from_transposing(Device& device, const Node& actual, Differ differ,
                                          int64_t wrong) {
    const std::vector<int64_t>& shape = actual.layout.shape;
    if (view_of(actual).dimensions != 0 || shape.size() > Whereabouts::most_axes)
        return std::nullopt;
    for (size_t second = shape.size(); second-- > 1;) {
        Node swapped = actual;
        std::vector<int64_t> stored = shape;
        std::swap(stored[second - 1], stored[second]);
        int64_t stride = 1;
        for (size_t axis = shape.size(); axis-- > 0; stride *= stored[axis])
            swapped.layout.strides[axis] = stride;
        std::swap(swapped.layout.strides[second - 1], swapped.layout.strides[second]);
        differ.actual = view_of(swapped);
        if (100 * device.reduce(differ).wrong >= wrong) continue;
        return Clue{fmt::format("It would be right after a transpose of dimensions {} and {}.",
                                second - 1, second),
                    "Swap those two indices, or their strides, where the output is stored."};
    }
    return std::nullopt;
}

/// Two tensors of other values would hardly agree in both of these.
std::optional<Clue> clue_from_totals(Device& device, const Node& actual, const Node& expected) {
    const auto are_close = [](double a, double b, double share) { return fabs(a - b) < share * b; };
    if (!are_close(rms_of(device, actual), rms_of(device, expected), 1e-4) ||
        !are_close(summarize(device, actual).largest, summarize(device, expected).largest, 1e-3))
        return std::nullopt;
    return Clue{"It seems to hold the right values in other places.",
                "Check the layout of the output: the order of its dimensions, and their strides."};
}

/// What the wrong elements hold, from the most telling test to the least.
std::optional<Clue> clue_from_contents(Device& device, const Node& actual, const Differ& differ,
                                       const Whereabouts& found, const Excerpt& excerpt,
                                       bool is_everywhere) {
    if (found.not_finite > 0) return clue_from_kinds(found);
    if (const double wanted = device.reduce(differ).worst.expected; std::isinf(wanted)) {
        return Clue{fmt::format("It is finite where the reference is {}.", wanted),
                    "Check the mask, and the value that masked elements are given."};
    }
    if (auto clue = clue_from_clamping(excerpt)) return clue;
    if (auto clue = clue_from_kinds(found)) return clue;
    if (auto clue = clue_from_transposing(device, actual, differ, found.wrong)) return clue;
    if (auto clue = clue_from_values(excerpt)) return clue;
    if (auto clue = clue_from_row_totals(excerpt)) return clue;
    return clue_from_fits(excerpt, is_everywhere);
}

}  // namespace

ErrorPattern find_error_pattern(Device& device, const Node& actual, const Node& expected,
                                const Allowance& allowance) {
    const Differ differ{view_of(actual), view_of(expected), allowance};
    const std::vector<int64_t> shape = real_shape_of(expected);
    Locate locate = locating(differ, shape);
    const Whereabouts found = device.reduce(locate);
    ErrorPattern pattern;
    pattern.columns = shape.back();
    pattern.rows = differ.count() / pattern.columns;
    locate.least_share = notable_share_of_allowed;
    pattern.cells =
        cells_of(found.wrong > 0 ? found : device.reduce(locate), pattern.rows, pattern.columns);

    const Excerpt excerpt =
        excerpt_of(device, differ, shape, found.wrong > 0 ? found.flat.first : 0);
    std::optional<Clue> where = clue_from_places(found, shape);
    std::optional<Clue> what = clue_from_contents(device, actual, differ, found, excerpt, !where);
    if (!what && 2 * found.wrong > differ.count() && is_far_off(excerpt))
        what = clue_from_totals(device, actual, expected);
    if (!what && !where) what = clue_from_trend(excerpt);
    if (!where || !where->is_at_an_edge) {
        if (const auto rows = clue_from_scattered_rows(excerpt)) {
            // The range that such rows happen to span is no block's bounds.
            where.reset();
            if (!what || found.zeros == found.wrong) what = rows;
        }
    }
    const bool is_widespread = found.wrong == 0 || 100 * found.wrong >= differ.count();
    if (!what && !where && is_widespread) what = clue_from_size(excerpt);
    for (const std::optional<Clue>& clue : {where, what}) {
        if (!clue) continue;
        pattern.description += (pattern.description.empty() ? "" : " ") + clue->description;
        pattern.fix = where && where->is_at_an_edge ? where->fix : clue->fix;
    }
    return pattern;
}

}  // namespace warpjudge
