#include "report/figure_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "report/charts.hpp"
#include "report/html.hpp"

namespace warpjudge {
namespace {

// In pixels. At a paper's column of 3.3 inches, the text is of 7 points.
constexpr double figure_width = 440;
constexpr double area_left = 66;
constexpr double area_right = figure_width - 20;
constexpr double area_top = 12;
constexpr double area_bottom = 232;
constexpr double legend_top = area_bottom + 62;
constexpr double legend_margin = 12;
constexpr double legend_line_height = 18;
constexpr double legend_key_width = 26;
constexpr double widest_legend_text = figure_width - legend_key_width - 2 * legend_margin;

/// The light colours of style.css.
std::string_view colour_of(std::string_view style) {
    constexpr std::array<std::string_view, curve_colours> colours{
        "#1f6fd6", "#d9730d", "#168a5b", "#b83f9b", "#7454d1", "#0e8fa3", "#8d6e3f", "#d1383d"};
    return style.starts_with('c') ? colours.at(style.at(1) - '0') : "#59626e";
}

/// XML, unlike HTML, is unreadable if it has a stray byte or one of these two characters.
std::string xml_text(std::string_view text) {
    return replace_all(replace_all(printable(text), "\xEF\xBF\xBE", ""), "\xEF\xBF\xBF", "");
}

/// Roughly, since the reader's font is unknown.
double text_width(std::string_view text) {
    double width = 0;
    for (const char c : text) {
        if ((c & 0xC0) == 0x80) continue;
        const bool is_widest = (c & 0x80) != 0 || contains("MWmw@%", {&c, 1});
        width += is_widest ? 13 : c >= 'A' && c <= 'Z' ? 10 : 7;
    }
    return width;
}

/// A name that is too long loses its start, since such names tend to differ at their ends.
std::string legend_text(std::string_view label) {
    std::string whole = xml_text(label);
    if (text_width(whole) <= widest_legend_text) return whole;
    std::string_view end = whole;
    end.remove_prefix(end.size() - std::min(end.size(), static_cast<size_t>(widest_legend_text)));
    while ((end.front() & 0xC0) == 0x80 || text_width(end) + text_width("…") > widest_legend_text)
        end.remove_prefix(1);
    return "…" + std::string(end);
}

std::string pixels(double place) {
    return fmt::format("{:.1f}", place);
}

std::string pixels_across(const Axis& x, double value) {
    return pixels(std::lerp(area_left, area_right, x.share_of(value)));
}

std::string pixels_down(const Axis& y, double value) {
    return pixels(std::lerp(area_bottom, area_top, y.share_of(value)));
}

}  // namespace

std::string figure_svg(const Plot& plot) {
    Json view = plot_view(plot, pixels_across, pixels_down);
    Point key{legend_margin, legend_top};
    for (Json& series : view.at("series")) {
        const std::string style = series.at("style");
        const std::string label = legend_text(series.at("label").get<std::string>());
        series.update({{"label", label},
                       {"colour", colour_of(style)},
                       {"fill", contains(style, "hollow") ? "#fff" : colour_of(style)},
                       {"is_dashed", contains(style, "dashed")}});
        if (label.empty()) continue;
        const double width = legend_key_width + text_width(label);
        if (key.x > legend_margin && key.x + width > figure_width)
            key = {legend_margin, key.y + legend_line_height};
        series["key"] = pixels(key.x) + " " + pixels(key.y);
        key.x += width + legend_margin;
    }
    view.update({{"width", figure_width},
                 {"height", key.y + legend_line_height},
                 {"left", area_left},
                 {"right", area_right},
                 {"top", area_top},
                 {"bottom", area_bottom},
                 {"centre", (area_left + area_right) / 2},
                 {"middle", (area_top + area_bottom) / 2}});
    return std::string(figure_start) + render("figure.svg", view);
}

}  // namespace warpjudge
