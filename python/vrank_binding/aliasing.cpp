#include "aliasing.hpp"

#include <algorithm>

#include "core/overlap.hpp"
#include "torch.hpp"

namespace vrank::binding {
namespace {

// Those of the list's tensors that occupy memory.
std::vector<TensorView> views_of(PyObject* list) {
    std::vector<TensorView> views;
    if (is_recording()) return views;
    for (Py_ssize_t i = 0; i < PyList_Size(list); ++i) {
        TensorView view = view_of(PyList_GetItem(list, i), "a tensor");
        const auto& shape = view.layout.shape;
        if (std::count(shape.begin(), shape.end(), 0) == 0) views.push_back(std::move(view));
    }
    return views;
}

bool ranges_meet(const TensorView& a, const TensorView& b) {
    return ranges_overlap(a.data, extent_bytes(a.layout, element_bytes(a.dtype)), b.data,
                          extent_bytes(b.layout, element_bytes(b.dtype)));
}

bool may_overlap(std::vector<TensorView> ranks) {
    if (ranks.empty()) return false;
    const auto strided_alike = [&](const TensorView& rank) {
        return rank.layout.strides == ranks.front().layout.strides;
    };
    if (std::all_of(ranks.begin(), ranks.end(), strided_alike)) {
        std::vector<void*> data(ranks.size());
        std::transform(ranks.begin(), ranks.end(), data.begin(),
                       [](const auto& r) { return r.data; });
        return may_overlap_each_other(data, ranks.front().layout,
                                      element_bytes(ranks.front().dtype));
    }
    std::sort(ranks.begin(), ranks.end(),
              [](const auto& a, const auto& b) { return a.data < b.data; });
    return std::adjacent_find(ranks.begin(), ranks.end(), ranges_meet) != ranks.end() ||
           std::any_of(ranks.begin(), ranks.end(),
                       [](const auto& rank) { return may_overlap_itself(rank.layout); });
}

}  // namespace

void refuse_overlapping_ranks(PyObject* ranks) {
    if (may_overlap(views_of(ranks))) raise(PyExc_ValueError, "the ranks overlap");
}

void refuse_overlapping_out(PyObject* out, PyObject* inputs) {
    for (const TensorView& target : views_of(out)) {
        if (may_overlap_itself(target.layout)) raise(PyExc_ValueError, "out overlaps itself");
        for (const TensorView& input : views_of(inputs)) {
            if (ranges_meet(target, input)) raise(PyExc_ValueError, "out overlaps the input");
        }
    }
}

}  // namespace vrank::binding
