#include "report/card.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "report/html.hpp"

namespace warpjudge {

Card::Card(std::string title, std::string note)
    : view_({{"title", std::move(title)}, {"note", std::move(note)}}) {}

void Card::add(const char* list, Json item) {
    view_[list]["all"].push_back(std::move(item));
    is_empty_ = false;
}

void Card::add_fact(std::string_view label, std::string value) {
    if (!value.empty()) add("facts", {{"label", label}, {"value", std::move(value)}});
}

void Card::add_remark(std::string lead, std::string text) {
    if (!text.empty()) add("remarks", {{"lead", std::move(lead)}, {"text", std::move(text)}});
}

void Card::add_bar(std::string label, std::string value, double share, std::string_view colour) {
    add("bars", {{"label", std::move(label)},
                 {"value", std::move(value)},
                 {"colour", colour},
                 {"percent", fmt::format("{:.1f}", share > 0 ? 100 * std::min(share, 1.0) : 0)}});
}

void Card::add_figure(std::string html) {
    if (!html.empty()) add("figures", {{"html", std::move(html)}});
}

void Card::set_headings(const std::vector<std::string>& headings) {
    view_["headings"] = headings;
}

void Card::add_row(std::string label, std::vector<std::string> cells) {
    if (std::ranges::all_of(cells, &std::string::empty)) return;
    std::ranges::replace(cells, "", "–");
    add("rows", {{"label", std::move(label)}, {"cells", std::move(cells)}});
}

std::string Card::html() const {
    return is_empty_ ? "" : render("card.html", view_);
}

std::string cards_html(std::span<const Card> cards) {
    std::string html;
    for (const Card& card : cards) html += card.html();
    return html;
}

std::string shown(std::optional<double> value, const Formatter& format) {
    return value ? format(*value) : "";
}

std::string joined(const std::vector<std::string>& parts, std::string_view separator) {
    std::string text;
    for (const std::string& part : parts) {
        if (!part.empty()) text.append(text.empty() ? "" : separator).append(part);
    }
    return text;
}

std::string within(std::string_view pattern, const std::string& text) {
    return text.empty() ? "" : replace_all(pattern, "{}", text);
}

std::string format_scaled(double value, std::string_view unit) {
    constexpr std::array prefixes{"", "k", "M", "G", "T", "P"};
    size_t prefix = 0;
    for (; value >= 999.5 && prefix + 1 < prefixes.size(); ++prefix) value /= 1000;
    return trim(fmt::format("{:.3g} {}{}", value, prefixes.at(prefix), unit));
}

std::string format_figure(double value) {
    return std::abs(value) >= 999.5 && std::abs(value) < 1e6 ? format_count(value)
                                                             : fmt::format("{:.3g}", value);
}

std::string format_seconds(double seconds) {
    if (seconds < 120) return format_duration(seconds * 1e6);
    const bool in_hours = seconds >= 2 * 3600;
    const double small_units = std::round(in_hours ? seconds / 60 : seconds);
    return fmt::format("{:.0f} {} {:.0f} {}", std::floor(small_units / 60), in_hours ? "h" : "min",
                       std::fmod(small_units, 60), in_hours ? "min" : "s");
}

std::string spaced(std::string_view name) {
    return replace_all(name, "_", " ");
}

}  // namespace warpjudge
