#pragma once

// The plots of an episode. Each is empty if there is nothing to draw.

#include "report/plot.hpp"
#include "scores/scores.hpp"

namespace warpjudge {

inline constexpr size_t curve_colours = 8;  // c0 to c7 in style.css

/// Of an axis: "2x".
std::string times_label(double ratio);

/// Each verdict that a tool gave on a kernel, and the final one, in a chart for each timer.
std::string speed_by_turn_charts(const Episode& episode);

/// Of both sides' blocks. `clock` is "call" or "device".
std::string distributions_chart(const Race& race, const std::string& clock);

/// Something that ran, and the time that it took.
struct Timed {
    std::string label;
    std::string style;
    double time_us = 0;
};

/// Operations a second over operations a byte, under the ceilings of arithmetic and memory.
struct ArithmeticRoofline {
    double operations = 0;
    double bytes = 0;
    double peak_operations_per_s = 0;
    double peak_bytes_per_s = 0;
    std::optional<double> launch_us;  ///< drawn as a third ceiling
};
std::string roofline_chart(const ArithmeticRoofline& roofline, std::span<const Timed> sides);

/// For work with no counted operations: bytes a second over bytes, under the ceilings of a launch
/// and of memory.
struct MemoryRoofline {
    double bytes = 0;
    double launch_us = 0;
    std::vector<Point> bandwidths;  ///< bytes a second (y) from each size (x) on, rising in size
};
std::string roofline_chart(const MemoryRoofline& roofline, std::span<const Timed> sides);

}  // namespace warpjudge
