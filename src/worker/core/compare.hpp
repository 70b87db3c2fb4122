#pragma once

#include "worker/comparison.hpp"
#include "worker/core/device.hpp"
#include "worker/values.hpp"

namespace warpjudge {

Summary summarize(Device& device, const Node& tensor);

/// Compares nesting, shapes and dtypes, and then each element c of `actual` by
///
///     |c - y| <= t * (|y| + rms(y)) + 2 * max|r - y|
///
/// where r is `reference`, y is `float64_reference` if given and r otherwise, and t is 1e-3 for
/// float32, 1e-2 for float16 and 3e-2 for bfloat16. A float32 output of a problem that runs at a
/// narrower `precision` gets the narrower type's t.
Comparison compare(Device& device, const Values& actual, const Values& reference, DType precision,
                   const Values* float64_reference = nullptr);

}  // namespace warpjudge
