#pragma once

#include "build/split/rewriter.hpp"

namespace warpjudge {

/// Turns each `kernel<<<configuration>>>(arguments)` into a push of the configuration and an
/// ordinary call, so that the compiler still does overloading, deduction and conversions.
///
/// That compiler no longer knows a kernel from a function. Throws NeedsStockBuild if one of
/// `kernels` is called without a configuration, or one of `functions` with one.
void rewrite_launches(Rewriter& rewriter, Tokens code, const Words& kernels,
                      const Words& functions);

}  // namespace warpjudge
