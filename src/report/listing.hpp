#pragma once

// Code, changes to it, and a model's words, as HTML.

#include <span>

#include "report/highlight.hpp"

namespace warpjudge {

/// `lines` come from `highlight`.
std::string listing_html(std::span<const std::string> lines);

struct LineChanges {
    size_t added = 0;
    size_t removed = 0;
    std::string html;  ///< the changed lines with three around them; empty if there are none
};

LineChanges changes_between(std::span<const std::string> old_lines,
                            std::span<const std::string> new_lines);

/// The text as it is. Only fenced code is coloured, and a line in `**` is bold.
std::string prose_html(std::string_view text);

}  // namespace warpjudge
