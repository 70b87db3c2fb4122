#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace warpjudge {

inline bool contains(std::string_view text, std::string_view part) {
    return text.find(part) != std::string_view::npos;
}

std::vector<std::string> split(std::string_view text, char separator);

std::string trim(std::string_view text);

std::string_view without_byte_order_mark(std::string_view text);

/// Of ASCII letters only.
std::string lower_case(std::string_view text);

/// Appends it, after an empty line if both have text.
void add_paragraph(std::string& text, const std::string& paragraph);

std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

/// At most `limit_bytes` of the text's start, cut between characters, and "..." if more followed.
std::string shorten(std::string_view text, size_t limit_bytes);

/// Without its line end, and shortened.
std::string first_line_of(std::string_view text, size_t limit_bytes);

/// The text without control characters, so that a candidate cannot drive the user's terminal, and
/// with U+FFFD for what is not UTF-8.
std::string printable(std::string_view text);

/// "1 trial", "6 trials".
std::string count_of(size_t count, std::string_view noun);

/// "0.21", "2.05", "143".
std::string three_digits(double value);

/// Three significant digits in a unit that suits: "2.05 µs", "14.3 ms".
std::string format_duration(double microseconds);

/// "768 B", "3.00 KiB", "64.0 MiB".
std::string format_bytes(double bytes);

/// "3.35 TB/s", for the unit "B/s".
std::string with_prefix(double value, std::string_view unit);

/// A share of 1: "87%", "0.4%".
std::string format_percent(double share);

/// Empty unless the whole text is one. Unlike most parsers it lets no "-1" wrap round, and does not
/// read "010" as octal.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
    Number number{};
    const char* end = text.data() + text.size();
    const auto parsed = std::from_chars(text.data(), end, number);
    return parsed.ec == std::errc() && parsed.ptr == end ? std::optional(number) : std::nullopt;
}

/// Digits alone.
inline std::optional<int> whole_number(std::string_view text) {
    return text.starts_with('-') ? std::nullopt : parse_number<int>(text);
}

}  // namespace warpjudge
