#include "worker/device/tensors.hpp"

#include <algorithm>

namespace warpjudge {
namespace {

bool is_complex(DType dtype) {
    return dtype == DType::complex64 || dtype == DType::complex128;
}

TensorLayout as_real(TensorLayout layout) {
    if (!is_complex(layout.dtype)) return layout;
    layout.dtype = layout.dtype == DType::complex64 ? DType::float32 : DType::float64;
    for (int64_t& stride : layout.strides) stride *= 2;
    layout.shape.push_back(2);
    layout.strides.push_back(1);
    return layout;
}

bool is_contiguous(const TensorLayout& layout) {
    int64_t dense_stride = 1;
    for (size_t axis = layout.shape.size(); axis-- > 0; dense_stride *= layout.shape[axis]) {
        if (layout.shape[axis] != 1 && layout.strides[axis] != dense_stride) return false;
    }
    return true;
}

}  // namespace

ElementView view_of(const Node& tensor) {
    const TensorLayout layout = as_real(tensor.layout);
    ElementView view{
        .data = tensor.data,
        .dtype = layout.dtype,
        .element_bytes = static_cast<int>(info(layout.dtype).bytes),
        .count = layout.element_count(),
        .dimensions = is_contiguous(layout) ? 0 : static_cast<int>(layout.shape.size())};
    std::copy(layout.shape.begin(), layout.shape.end(), view.shape);
    std::copy(layout.strides.begin(), layout.strides.end(), view.strides);
    return view;
}

std::vector<int64_t> unravel(int64_t flat_index, const TensorLayout& layout) {
    if (is_complex(layout.dtype)) flat_index /= 2;
    std::vector<int64_t> index(layout.shape.size());
    for (size_t axis = index.size(); axis-- > 0; flat_index /= layout.shape[axis]) {
        index[axis] = flat_index % layout.shape[axis];
    }
    return index;
}

Summary summarize(Device& device, const Node& tensor) {
    return device.reduce(Summarize{view_of(tensor)});
}

double rms_of(Device& device, const Node& tensor) {
    const Summary summary = summarize(device, tensor);
    const int64_t finite = view_of(tensor).count - summary.not_finite;
    const auto root_of_mean = [](double squares, int64_t count) {
        return std::sqrt(std::min(squares, DBL_MAX) /
                         static_cast<double>(std::max<int64_t>(count, 1)));
    };
    const double of_others = root_of_mean(summary.other_squares, finite - summary.largest_count);
    const bool has_fill =
        summary.largest_count > 1 &&
        summary.largest >= std::max(least_fill_value, least_fill_ratio * of_others);
    return has_fill ? of_others
                    : root_of_mean(summary.other_squares + summary.largest_squares(), finite);
}

int64_t count_not_finite(Device& device, const Values& values) {
    int64_t count = 0;
    for (const Node& node : values) {
        if (node.kind == Kind::tensor) count += summarize(device, node).not_finite;
    }
    return count;
}

uint64_t digest_of(Device& device, const std::byte* data, size_t bytes) {
    const auto digest_run = [&](const std::byte* start, size_t count, int width) {
        const ElementView run{
            .data = start, .element_bytes = width, .count = static_cast<int64_t>(count)};
        return count > 0 ? device.reduce(Digesting{run}).sum : 0;
    };
    // In whole words as far as they go, which is several times faster.
    constexpr size_t word = sizeof(uint64_t);
    const size_t words = reinterpret_cast<uintptr_t>(data) % word == 0 ? bytes / word : 0;
    return mix(digest_run(data, words, word)) +
           digest_run(data + words * word, bytes - words * word, 1);
}

uint64_t digest_of(Device& device, const Node& node) {
    if (node.kind != Kind::tensor) return 0;
    const TensorLayout& layout = node.layout;
    const bool aligned = reinterpret_cast<uintptr_t>(node.data) % sizeof(uint64_t) == 0;
    // An expanded tensor can have far more elements than memory, too many to visit.
    Node unexpanded = node;
    for (size_t axis = 0; axis < layout.shape.size(); ++axis) {
        int64_t& size = unexpanded.layout.shape[axis];
        if (layout.strides[axis] == 0) size = std::min<int64_t>(size, 1);
    }
    const bool overlaps = static_cast<size_t>(unexpanded.layout.element_count()) >
                          layout.span_bytes() / info(layout.dtype).bytes;
    uint64_t digest = overlaps || (is_contiguous(layout) && aligned)
                          ? digest_of(device, node.data, layout.span_bytes())
                          : device.reduce(Digesting{view_of(unexpanded)}).sum;
    for (const int64_t size : layout.shape) digest = mix(digest + size);
    return mix(digest + static_cast<uint64_t>(layout.dtype));
}

uint64_t digest_of(Device& device, const Values& values) {
    uint64_t digest = 0;
    for (const Node& node : values) digest = mix(digest + digest_of(device, node));
    return digest;
}

std::vector<double> sample_of(Device& device, const Node& tensor) {
    const ElementView view = view_of(tensor);
    // Odd, so that it does not keep to a few columns of the usual shapes.
    const int64_t step = ((view.count + most_sampled_elements - 1) / most_sampled_elements) | 1;
    return device.sample(view, {(view.count + step - 1) / step, step});
}

double median_of(std::vector<double> values) {
    if (values.empty()) return 0;
    const auto middle = values.begin() + std::ssize(values) / 2;
    std::nth_element(values.begin(), middle, values.end());
    return *middle;
}

bool looks_ordered(Device& device, const Node& tensor) {
    constexpr int64_t fewest_beyond_chance = 6;
    constexpr int64_t most_looked_at = 64;
    const std::vector<int64_t>& shape = tensor.layout.shape;
    if (shape.empty() || tensor.layout.element_count() < 2) return false;
    if (shape.size() > 1 && shape.back() < fewest_beyond_chance) return false;
    const int64_t count = std::min(shape.back(), most_looked_at);
    std::vector<double> row = device.sample(view_of(tensor), {count, shape.back() / count});
    row.erase(std::unique(row.begin(), row.end()), row.end());
    if (std::ssize(row) < std::min(count, fewest_beyond_chance)) return false;  // mostly zeros, say
    return std::is_sorted(row.begin(), row.end()) || std::is_sorted(row.rbegin(), row.rend());
}

Values zeros_like(Values values) {
    for (Node& node : values) {
        node.data = nullptr;
        if (node.kind == Kind::integer || node.kind == Kind::real) node.text = "0";
        if (node.kind == Kind::boolean) node.text = "False";
    }
    return values;
}

}  // namespace warpjudge
