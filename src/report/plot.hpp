#pragma once

// Plots as inline SVG. Places are percentages, so that a plot fills any width while its text and
// marks keep their size.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/json.hpp"

namespace warpjudge {

using Formatter = std::function<std::string(double)>;

/// The least and the greatest of some values, kept within what a plot can reckon with.
struct Extent {
    void add(double value);

    double low = 1e30;
    double high = -1e30;
};

struct Axis {
    /// These two widen the extent a little, and put ticks on round values.
    static Axis linear(std::string title, Extent extent, Formatter label);
    static Axis logarithmic(std::string title, Extent extent, Formatter label);

    /// From 0 at `low` to 1 at `high`, and clamped to those.
    double share_of(double value) const;
    double value_at(double share) const;

    std::string title;
    double low = 0;
    double high = 1;
    bool is_logarithmic = false;
    std::vector<double> ticks;
    Formatter label;
};

struct Point {
    double x = 0;
    double y = 0;
};

struct Mark {
    Point at;
    std::string tip;
    std::optional<Extent> y_interval = std::nullopt;
};

struct Series {
    std::string label;  ///< for the legend, which leaves out one without
    std::string style;  ///< classes of style.css: a colour, and `dashed`, `filled` or `hollow`
    std::vector<Point> line = {};
    std::vector<Mark> marks = {};
};

struct Plot {
    std::string description;  ///< for those who cannot see it
    Axis x;
    Axis y;
    std::vector<Series> series;
};

/// Where a value lies, as a template needs it.
using Placer = std::string (*)(const Axis&, double);

/// For a template: the titles, the ticks, and the series that have something to draw.
Json plot_view(const Plot& plot, Placer across, Placer down);

std::string plot_html(const Plot& plot);

}  // namespace warpjudge
