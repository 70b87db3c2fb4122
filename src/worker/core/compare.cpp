#include "worker/core/compare.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <map>

namespace warpjudge {
namespace {

double tolerance_of(DType dtype) {
    if (dtype == DType::bfloat16) return 3e-2;
    return dtype == DType::float16 ? 1e-2 : 1e-3;
}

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

bool same_form(const Node& actual, const Node& expected, DType precision) {
    // Callers unpack a list and a tuple alike.
    const auto family = [](Kind kind) { return kind == Kind::list ? Kind::tuple : kind; };
    if (family(actual.kind) != family(expected.kind)) return false;
    if (expected.kind == Kind::tensor) {
        return actual.layout.dtype == expected.layout.dtype &&
               actual.layout.shape == expected.layout.shape;
    }
    if (expected.kind == Kind::real && actual.text != expected.text) {
        const double wanted = std::strtod(expected.text.c_str(), nullptr);
        const double error = std::abs(std::strtod(actual.text.c_str(), nullptr) - wanted);
        return is_finite(wanted) && error <= 2 * tolerance_of(precision) * std::abs(wanted);
    }
    return actual.children == expected.children && actual.text == expected.text;
}

class ByPath {
  public:
    explicit ByPath(const Values& values) {
        for (const Node& node : values) nodes_.emplace(node.path, &node);
    }
    const Node* find(const std::string& path) const {
        const auto found = nodes_.find(path);
        return found == nodes_.end() ? nullptr : found->second;
    }

  private:
    std::map<std::string, const Node*> nodes_;
};

std::optional<std::string> first_mismatch(const ByPath& actual, const Values& reference,
                                          DType precision) {
    for (const Node& expected : reference) {
        const Node* found = actual.find(expected.path);
        if (found != nullptr && same_form(*found, expected, precision)) continue;
        return fmt::format("output{} is {}, but the reference gives {}", expected.path,
                           found != nullptr ? found->describe() : "missing", expected.describe());
    }
    return std::nullopt;
}

Difference differ(Device& device, const Node& actual, const Node& truth, double tolerance,
                  double slack = 0) {
    const Summary summary = summarize(device, truth);
    const auto count =
        static_cast<double>(std::max<int64_t>(view_of(truth).count - summary.not_finite, 1));
    const double rms = std::sqrt(std::min(summary.sum_of_squares, DBL_MAX) / count);
    return device.reduce(
        Differ{view_of(actual), view_of(truth), tolerance, tolerance * rms + slack});
}

/// How far the reference itself is from float64, if that says anything about this tensor.
std::optional<double> rounding_error(Device& device, const Node& reference, const Node* precise) {
    if (precise == nullptr || precise->kind != Kind::tensor) return std::nullopt;
    const ElementView narrow = view_of(reference);
    const ElementView wide = view_of(*precise);
    if (!narrow.is_floating() || !wide.is_floating() || narrow.count != wide.count) {
        return std::nullopt;
    }
    // With any finite error allowed, only an overflow on one side is wrong.
    const Difference own = device.reduce(Differ{narrow, wide, 0, DBL_MAX});
    return own.wrong == 0 ? std::optional(own.max_abs) : std::nullopt;
}

Comparison compare_tensor(Device& device, const Node& actual, const Node& reference,
                          const Node* precise, DType precision) {
    const double tolerance =
        std::max(tolerance_of(precision), tolerance_of(reference.layout.dtype));
    const Difference plain = differ(device, actual, reference, tolerance);
    const std::optional<double> rounding =
        plain.wrong > 0 ? rounding_error(device, reference, precise) : std::nullopt;
    const Difference deciding =
        rounding ? differ(device, actual, *precise, tolerance, 2 * *rounding) : plain;

    Comparison result;
    result.elements = view_of(reference).count;
    result.wrong_elements = deciding.wrong;
    result.errors = {plain.finite, std::min(plain.max_abs, DBL_MAX), plain.sum_abs,
                     std::min(plain.max_rel, DBL_MAX), plain.sum_rel};
    result.used_float64 = rounding.has_value();
    if (const auto& worst = deciding.worst; worst.index >= 0) {
        result.worst = {reference.path,
                        unravel(worst.index, reference.layout),
                        fmt::format("{:.9g}", worst.actual),
                        fmt::format("{:.9g}", worst.expected),
                        std::min(worst.allowed, DBL_MAX),
                        worst.share_of_allowed};
    }
    return result;
}

}  // namespace

Summary summarize(Device& device, const Node& tensor) {
    return device.reduce(Summarize{view_of(tensor)});
}

Comparison compare(Device& device, const Values& actual, const Values& reference, DType precision,
                   const Values* float64_reference) {
    const ByPath actual_nodes(actual);
    Comparison result;
    result.mismatch = first_mismatch(actual_nodes, reference, precision);
    if (result.mismatch) return result;

    const ByPath precise_nodes(float64_reference != nullptr ? *float64_reference : reference);
    for (const Node& expected : reference) {
        if (expected.kind != Kind::tensor) continue;
        const Node* precise =
            float64_reference != nullptr ? precise_nodes.find(expected.path) : nullptr;
        result.merge(compare_tensor(device, *actual_nodes.find(expected.path), expected, precise,
                                    precision));
    }
    return result;
}

}  // namespace warpjudge
