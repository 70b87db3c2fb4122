#include "worker/device/error_excerpt.hpp"

#include <algorithm>
#include <functional>

#include "worker/device/tensors.hpp"

namespace warpjudge {
namespace {

constexpr int64_t most_excerpt_rows = 512;
constexpr int64_t most_excerpt_columns = 2048;
constexpr int64_t most_excerpt_elements = int64_t{1} << 16;

ElementView flat_view(const void* data, DType dtype, int64_t count) {
    Node node;
    node.kind = Kind::tensor;
    node.layout = {dtype, {count}, {1}};
    node.data = static_cast<std::byte*>(const_cast<void*>(data));
    return view_of(node);
}

Pairs sample_pairs(Device& device, const Differ& differ, const Stride& stride) {
    const std::vector<double> actual = device.sample(differ.actual, stride);
    const std::vector<double> expected = device.sample(differ.expected, stride);
    Differ on_host{flat_view(actual.data(), DType::float64, stride.count),
                   flat_view(expected.data(), DType::float64, stride.count), differ.allowance};
    std::vector<float> spread;
    if (differ.allowance.spread != nullptr) {
        const ElementView all = flat_view(differ.allowance.spread, DType::float32, differ.count());
        for (const double one : device.sample(all, stride))
            spread.push_back(static_cast<float>(one));
        on_host.allowance.spread = spread.data();
    }
    Pairs pairs(stride.count);
    for (int64_t at = 0; at < stride.count; ++at) {
        if (is_finite(actual[at] - expected[at]))
            pairs[at] = {actual[at], expected[at], on_host.of(at).wrong > 0};
    }
    return pairs;
}

}  // namespace

Excerpt excerpt_of(Device& device, const Differ& differ, const std::vector<int64_t>& shape,
                   int64_t first) {
    const int64_t columns = shape.back();
    const int64_t rows = differ.count() / columns;
    const int64_t width = std::min(columns, most_excerpt_columns);
    const int64_t height = std::min({rows, most_excerpt_rows, most_excerpt_elements / width});
    Excerpt excerpt{{},
                    shape,
                    std::clamp<int64_t>(first / columns - height / 4, 0, rows - height),
                    std::min(first % columns, columns - width),
                    !differ.expected.is_floating() && !differ.expected.is_float8()};
    // Each sample waits for the device, so whole rows are taken together.
    const int64_t most_together = width == columns ? most_sampled_elements / width : 1;
    const int64_t end = excerpt.top + height;
    for (int64_t row = excerpt.top; row < end; row += most_together) {
        const int64_t together = std::min(most_together, end - row);
        const Pairs pairs =
            sample_pairs(device, differ, {together * width, 1, row * columns + excerpt.left});
        for (auto start = pairs.begin(); start != pairs.end(); start += width)
            excerpt.rows.emplace_back(start, start + width);
    }
    return excerpt;
}

Pairs all_of(const Lines& lines) {
    Pairs all;
    for (const Pairs& line : lines) all.insert(all.end(), line.begin(), line.end());
    return all;
}

Lines columns_of(const Lines& rows) {
    Lines columns(rows.front().size());
    for (const Pairs& row : rows) {
        for (size_t column = 0; column < row.size(); ++column)
            columns[column].push_back(row[column]);
    }
    return columns;
}

Pairs wrong_of(Pairs pairs) {
    std::erase_if(pairs, [](const Pair& pair) { return !pair.is_wrong; });
    return pairs;
}

Lines wrong_lines_of(const Lines& lines) {
    const auto is_right = [](const Pairs& line) {
        return std::ranges::none_of(line, &Pair::is_wrong);
    };
    double squares = 0;
    double count = 0;
    for (const Pairs& line : lines) {
        if (is_right(line)) continue;
        squares += error_squares(line);
        ++count;
    }
    Lines wrong = lines;
    std::erase_if(wrong, [&](const Pairs& line) {
        return is_right(line) && 10 * count * error_squares(line) < squares;
    });
    return wrong;
}

double error_squares(std::span<const Pair> pairs) {
    return sum_over(pairs, [](const Pair& pair) { return squared(pair.error()); });
}

double actual_squares(std::span<const Pair> pairs) {
    return sum_over(pairs, [](const Pair& pair) { return squared(pair.actual); });
}

double expected_squares(std::span<const Pair> pairs) {
    return sum_over(pairs, [](const Pair& pair) { return squared(pair.expected); });
}

Pairs centred(Pairs pairs) {
    const auto count = static_cast<double>(pairs.size());
    const double actual = sum_over(pairs, std::mem_fn(&Pair::actual)) / count;
    const double expected = sum_over(pairs, std::mem_fn(&Pair::expected)) / count;
    for (Pair& pair : pairs) {
        pair.actual -= actual;
        pair.expected -= expected;
    }
    return pairs;
}

}  // namespace warpjudge
