#include "core/overlap.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace vrank {

int64_t extent_bytes(const Layout& layout, int element_bytes) {
    int64_t last = 0;
    for (size_t axis = 0; axis < layout.shape.size(); ++axis) {
        last += (layout.shape[axis] - 1) * layout.strides[axis];
    }
    return (last + 1) * element_bytes;
}

bool ranges_overlap(const void* a, int64_t a_bytes, const void* b, int64_t b_bytes) {
    const intptr_t distance = reinterpret_cast<intptr_t>(b) - reinterpret_cast<intptr_t>(a);
    return distance < a_bytes && -distance < b_bytes;
}

bool may_overlap_itself(const Layout& layout) {
    // An axis is safe if one step along it clears everything that the finer axes reach.
    for (size_t axis = 0; axis < layout.shape.size(); ++axis) {
        int64_t reach = 0;
        for (size_t other = 0; other < layout.shape.size(); ++other) {
            if (other != axis && layout.strides[other] <= layout.strides[axis]) {
                reach += (layout.shape[other] - 1) * layout.strides[other];
            }
        }
        if (layout.shape[axis] > 1 && layout.strides[axis] <= reach) return true;
    }
    return false;
}

bool may_overlap_each_other(std::span<void* const> tensors, Layout layout, int element_bytes) {
    if (tensors.size() < 2) return may_overlap_itself(layout);
    std::vector<intptr_t> gaps;
    for (void* tensor : tensors) gaps.push_back(reinterpret_cast<intptr_t>(tensor));
    std::sort(gaps.begin(), gaps.end());
    std::adjacent_difference(gaps.begin(), gaps.end(), gaps.begin());
    const auto [smallest, largest] = std::minmax_element(gaps.begin() + 1, gaps.end());
    if (*smallest >= extent_bytes(layout, element_bytes)) return may_overlap_itself(layout);
    if (*smallest != *largest) return true;
    // Evenly spaced slices of one tensor may interleave safely, so test them as that tensor.
    layout.shape.push_back(std::ssize(tensors));
    layout.strides.push_back(*smallest / element_bytes);
    return may_overlap_itself(layout);
}

}  // namespace vrank
