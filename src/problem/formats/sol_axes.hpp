#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace warpjudge {

using AxisSizes = std::map<std::string, int64_t, std::less<>>;

/// The value of arithmetic over axes, as Python would work it out: `+ - * / // % **`, signs,
/// numbers and brackets. Throws std::invalid_argument, whose message goes on from the field's name.
int64_t evaluate_axis(std::string_view expression, const AxisSizes& sizes);

}  // namespace warpjudge
