#include "base/text.hpp"

#include <fmt/format.h>
#include <utf8.h>

#include <algorithm>
#include <array>
#include <cctype>

namespace warpjudge {
namespace {

/// The C0 and C1 controls, and the embeddings, overrides and isolates that reorder what follows
/// them. Joiners and the marks of direction are a part of ordinary text.
bool is_control(char32_t c) {
    return (c < ' ' && c != '\n' && c != '\t') || (c >= 0x7F && c <= 0x9F) ||
           (c >= 0x202A && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
}

}  // namespace

std::vector<std::string> split(std::string_view text, char separator) {
    std::vector<std::string> parts;
    while (!text.empty()) {
        const size_t end = std::min(text.find(separator), text.size());
        parts.emplace_back(text.substr(0, end));
        text.remove_prefix(std::min(end + 1, text.size()));
    }
    return parts;
}

std::string_view without_byte_order_mark(std::string_view text) {
    return text.substr(utf8::starts_with_bom(text.begin(), text.end()) ? sizeof utf8::bom : 0);
}

std::string trim(std::string_view text) {
    constexpr std::string_view space = " \t\r\n";
    const size_t first = text.find_first_not_of(space);
    if (first == std::string_view::npos) return "";
    return std::string(text.substr(first, text.find_last_not_of(space) + 1 - first));
}

std::string lower_case(std::string_view text) {
    std::string lower(text);
    for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    return lower;
}

void add_paragraph(std::string& text, const std::string& paragraph) {
    if (!text.empty() && !paragraph.empty()) text += "\n\n";
    text += paragraph;
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
    std::string result;
    for (size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
        result.append(text.substr(0, at)).append(to);
        text.remove_prefix(at + from.size());
    }
    return result.append(text);
}

std::string shorten(std::string_view text, size_t limit_bytes) {
    if (text.size() <= limit_bytes) return std::string(text);
    const auto continues_character = [](char byte) { return (byte & 0xC0) == 0x80; };
    while (limit_bytes > 0 && continues_character(text[limit_bytes])) --limit_bytes;
    return std::string(text.substr(0, limit_bytes)) + "...";
}

std::string first_line_of(std::string_view text, size_t limit_bytes) {
    return shorten(text.substr(0, text.find('\n')), limit_bytes);
}

std::string printable(std::string_view text) {
    std::u32string characters = utf8::utf8to32(utf8::replace_invalid(text));
    std::erase_if(characters, is_control);
    return utf8::utf32to8(characters);
}

std::string count_of(size_t count, std::string_view noun) {
    return std::to_string(count) + " " + std::string(noun) + (count == 1 ? "" : "s");
}

std::string three_digits(double value) {
    const int decimals = value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    return fmt::format("{:.{}f}", value, decimals);
}

std::string format_duration(double microseconds) {
    if (microseconds > 0 && microseconds < 0.1) return three_digits(microseconds * 1e3) + " ns";
    if (microseconds < 999.5) return three_digits(microseconds) + " µs";
    if (microseconds < 999.5e3) return three_digits(microseconds / 1e3) + " ms";
    return three_digits(microseconds / 1e6) + " s";
}

std::string format_bytes(double bytes) {
    if (bytes < 1024) return fmt::format("{:.0f} B", bytes);
    for (const char* unit : {" KiB", " MiB"}) {
        bytes /= 1024;
        if (bytes < 1024) return three_digits(bytes) + unit;
    }
    return three_digits(bytes / 1024) + " GiB";
}

std::string with_prefix(double value, std::string_view unit) {
    constexpr std::array prefixes{"", "k", "M", "G", "T", "P"};
    if (value == 0) return fmt::format("0 {}", unit);
    size_t prefix = 0;
    for (; value >= 999.5 && prefix + 1 < prefixes.size(); ++prefix) value /= 1000;
    return fmt::format("{} {}{}", three_digits(value), prefixes.at(prefix), unit);
}

std::string format_percent(double share) {
    if (share > 0 && share < 0.0005) return "<0.1%";
    return fmt::format("{:.{}f}%", 100 * share, share >= 0.0005 && share < 0.0095 ? 1 : 0);
}

}  // namespace warpjudge
