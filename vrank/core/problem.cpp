#include "core/problem.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>
#include <tuple>

#include "core/overlap.hpp"

namespace vrank {
namespace {

void require(bool condition, const char* message) {
    if (!condition) throw std::invalid_argument(message);
}

std::string to_text(const std::vector<int64_t>& shape) {
    std::string text;
    for (const int64_t size : shape) text += (text.empty() ? "" : ", ") + std::to_string(size);
    return "(" + text + ")";
}

Layout with_strides(Layout layout) {
    const auto is_negative = [](int64_t value) { return value < 0; };
    require(std::none_of(layout.shape.begin(), layout.shape.end(), is_negative),
            "a size is negative");
    require(std::none_of(layout.strides.begin(), layout.strides.end(), is_negative),
            "a stride is negative");
    if (layout.strides.empty()) {
        layout.strides.resize(layout.shape.size(), 1);
        for (size_t axis = layout.shape.size(); axis > 1; --axis) {
            layout.strides[axis - 2] = layout.strides[axis - 1] * layout.shape[axis - 1];
        }
    }
    require(layout.strides.size() == layout.shape.size(), "shape and strides differ in length");
    return layout;
}

int64_t rank_axis(const Stacked& stacked) {
    const int64_t dims = std::ssize(stacked.layout.shape);
    if (stacked.dim < -dims || stacked.dim >= dims) {
        throw std::out_of_range("dim " + std::to_string(stacked.dim) +
                                " is out of range for shape " + to_text(stacked.layout.shape));
    }
    return stacked.dim < 0 ? stacked.dim + dims : stacked.dim;
}

// Each of these fills in where the ranks are, and returns the layout of one rank.
Layout take_ranks(const Stacked& stacked, Problem& problem) {
    Layout layout = with_strides(stacked.layout);
    const int64_t dim = rank_axis(stacked);
    problem.in = stacked.data;
    problem.ranks = layout.shape[dim];
    problem.rank_stride = problem.ranks > 1 ? layout.strides[dim] : 0;
    layout.shape.erase(layout.shape.begin() + dim);
    layout.strides.erase(layout.strides.begin() + dim);
    return layout;
}

Layout take_ranks(const Separate& separate, Problem& problem) {
    problem.ranks = std::ssize(separate.data);
    problem.rank_table = separate.data;
    return with_strides(separate.layout);
}

void check_operation(const Problem& problem) {
    const DType weights = problem.weights.dtype;
    require(!problem.is_weighted() || weights == problem.dtype ||
                weights == accumulator_dtype(problem.dtype),
            "the weights have neither the ranks' type nor the type that accumulates it");
    if (problem.op != Op::max && problem.op != Op::min) return;
    require(!problem.is_weighted(), "max and min take no weights");
    require(problem.ranks > 0, "max and min need at least one rank");
}

void check_pointer(const void* data, DType dtype) {
    require(data != nullptr, "a tensor with elements has a null data pointer");
    require((reinterpret_cast<uintptr_t>(data) & (element_bytes(dtype) - 1)) == 0,
            "a data pointer is not aligned to its element size");
}

void check_pointers(const Problem& problem) {
    if (problem.is_stacked() && problem.ranks > 0) check_pointer(problem.in, problem.dtype);
    for (const void* rank : problem.rank_table) check_pointer(rank, problem.dtype);
    if (problem.is_weighted()) check_pointer(problem.weights.data, problem.weights.dtype);
    if (!problem.in_place) check_pointer(problem.out, problem.dtype);
}

bool overlaps_ranks(const Problem& problem, const Layout& rank, const void* data, int64_t bytes) {
    const int64_t rank_bytes = extent_bytes(rank, element_bytes(problem.dtype));
    if (problem.is_stacked()) {
        const int64_t pitch_bytes = problem.rank_stride * element_bytes(problem.dtype);
        const int64_t all_bytes = (problem.ranks - 1) * pitch_bytes + rank_bytes;
        return problem.ranks > 0 && ranges_overlap(problem.in, all_bytes, data, bytes);
    }
    return std::any_of(problem.rank_table.begin(), problem.rank_table.end(),
                       [&](void* start) { return ranges_overlap(start, rank_bytes, data, bytes); });
}

int64_t weight_bytes(const Problem& problem) {
    return problem.ranks * element_bytes(problem.weights.dtype);
}

void check_output_aliasing(const Problem& problem, const Layout& rank, const Layout& out) {
    const int64_t out_bytes = extent_bytes(out, element_bytes(problem.dtype));
    require(!may_overlap_itself(out), "out overlaps itself");
    require(!overlaps_ranks(problem, rank, problem.out, out_bytes), "out overlaps the input");
    require(!problem.is_weighted() || !ranges_overlap(problem.weights.data, weight_bytes(problem),
                                                      problem.out, out_bytes),
            "out overlaps the weights");
}

void check_in_place_aliasing(const Problem& problem, Layout layout) {
    require(!problem.is_weighted() ||
                !overlaps_ranks(problem, layout, problem.weights.data, weight_bytes(problem)),
            "the weights overlap the ranks, which are written in place");
    if (problem.is_stacked()) {
        layout.shape.push_back(problem.ranks);
        layout.strides.push_back(problem.rank_stride);
    }
    require(!may_overlap_each_other(problem.rank_table, layout, element_bytes(problem.dtype)),
            "the ranks overlap, so they cannot be written in place");
}

std::vector<Axis> merged_axes(const Layout& in, const Layout& out) {
    std::vector<Axis> axes;
    axes.reserve(in.shape.size());
    for (size_t axis = 0; axis < in.shape.size(); ++axis) {
        if (in.shape[axis] == 1) continue;
        axes.push_back({in.shape[axis], in.strides[axis], out.strides[axis]});
    }
    if (axes.empty()) return {{1, 1, 1}};

    // Broadcast axes go last: they say nothing about what lies together in memory.
    const auto order = [](const Axis& axis) {
        return std::tuple(axis.in_stride == 0, axis.in_stride, axis.out_stride);
    };
    std::sort(axes.begin(), axes.end(), [&](auto& a, auto& b) { return order(a) < order(b); });
    auto last = axes.begin();
    for (auto next = last + 1; next != axes.end(); ++next) {
        if (next->in_stride == last->size * last->in_stride &&
            next->out_stride == last->size * last->out_stride) {
            last->size *= next->size;
        } else {
            *++last = *next;
        }
    }
    axes.erase(last + 1, axes.end());
    return axes;
}

}  // namespace

int64_t rank_count(const Reduction& reduction) {
    const auto* stacked = std::get_if<Stacked>(&reduction.ranks);
    if (stacked == nullptr) return std::ssize(std::get<Separate>(reduction.ranks).data);
    return stacked->layout.shape[rank_axis(*stacked)];
}

std::vector<int64_t> result_shape(const Reduction& reduction) {
    const auto* stacked = std::get_if<Stacked>(&reduction.ranks);
    if (stacked == nullptr) return std::get<Separate>(reduction.ranks).layout.shape;
    std::vector<int64_t> shape = stacked->layout.shape;
    shape.erase(shape.begin() + rank_axis(*stacked));
    return shape;
}

int64_t Problem::rows() const {
    int64_t count = 1;
    for (size_t axis = 1; axis < axes.size(); ++axis) count *= axes[axis].size;
    return count;
}

Fold Problem::fold() const {
    if (op == Op::max || op == Op::min) return Fold::extreme;
    return is_weighted() ? Fold::weighted : Fold::sum;
}

std::optional<Problem> make_problem(const Reduction& reduction, const Output* output) {
    Problem problem{reduction.op, reduction.dtype};
    problem.weights = reduction.weights;
    problem.in_place = output == nullptr;
    const Layout rank =
        std::visit([&](const auto& ranks) { return take_ranks(ranks, problem); }, reduction.ranks);
    check_operation(problem);

    const Layout out = problem.in_place ? rank : with_strides(output->layout);
    if (out.shape != rank.shape) {
        throw std::invalid_argument("out has shape " + to_text(out.shape) +
                                    ", but the result has shape " + to_text(rank.shape));
    }
    const bool is_empty = std::find(out.shape.begin(), out.shape.end(), 0) != out.shape.end();
    if (is_empty || (problem.in_place && problem.ranks == 0)) return std::nullopt;

    problem.out = problem.in_place ? nullptr : output->data;
    check_pointers(problem);
    if (problem.in_place) {
        check_in_place_aliasing(problem, rank);
    } else {
        check_output_aliasing(problem, rank, out);
    }
    problem.axes = merged_axes(rank, out);
    return problem;
}

}  // namespace vrank
