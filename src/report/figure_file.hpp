#pragma once

#include "report/plot.hpp"

namespace warpjudge {

/// How every such file begins.
constexpr std::string_view figure_start = "<!-- warpjudge report figure -->\n";

/// The plot as an SVG file for a paper: of a fixed size, on white, and without CSS, which editors
/// and converters support only in part.
std::string figure_svg(const Plot& plot);

}  // namespace warpjudge
