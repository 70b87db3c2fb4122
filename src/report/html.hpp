#pragma once

// The templates of assets/, and the frame of every page.

#include <string>
#include <string_view>

#include "base/json.hpp"

namespace warpjudge {

/// How every page begins.
constexpr std::string_view page_start = "<!doctype html><!-- warpjudge report -->\n";

/// Safe in an element and in a quoted attribute. Control characters, and those that reorder text so
/// that code reads as other than it runs, become U+FFFD.
void append_escaped(std::string& html, std::string_view text);

/// Fills a Mustache template. Null and empty text count as false. By convention only keys that end
/// in `html` go in unescaped.
std::string render(std::string_view template_name, const Json& view);

/// A page that holds all it needs, and whose policy lets it load and run nothing else.
std::string whole_page(std::string_view title, std::string body_html, std::string_view script_name);

}  // namespace warpjudge
