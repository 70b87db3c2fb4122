// Aliasing tests. Deciding overlap exactly is NP-hard, so they may say yes to views that interleave
// without touching. They never say no to views that do touch.
#pragma once

#include <span>

#include "vrank/vrank.hpp"

namespace vrank {

// Every layout here has explicit strides and at least one element.

// The bytes from a tensor's first element to the end of its last.
int64_t extent_bytes(const Layout& layout, int element_bytes);

bool ranges_overlap(const void* a, int64_t a_bytes, const void* b, int64_t b_bytes);

// Whether two indices may name one element.
bool may_overlap_itself(const Layout& layout);

// The same over several tensors that share a layout.
bool may_overlap_each_other(std::span<void* const> tensors, Layout layout, int element_bytes);

}  // namespace vrank
