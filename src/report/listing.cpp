#include "report/listing.hpp"

#include <fmt/format.h>

#include <dtl/dtl.hpp>

#include "base/text.hpp"
#include "report/html.hpp"

namespace warpjudge {
namespace {

constexpr size_t context_lines = 3;

struct DiffLine {
    std::string_view tag;  ///< "ins", "del" or "span"
    std::string_view html;
    size_t number;  ///< in the new text, or if it was deleted in the old
    bool shown = false;
};

std::vector<DiffLine> diff_lines(std::span<const std::string> old_lines,
                                 std::span<const std::string> new_lines) {
    dtl::Diff<std::string_view> diff({old_lines.begin(), old_lines.end()},
                                     {new_lines.begin(), new_lines.end()});
    diff.compose();
    std::vector<DiffLine> lines;
    size_t old_number = 0;
    size_t new_number = 0;
    size_t run_start = 0;  // of the lines that changed together, where deletions go first
    for (const auto& [html, edit] : diff.getSes().getSequence()) {
        if (edit.type != dtl::SES_ADD) ++old_number;
        if (edit.type != dtl::SES_DELETE) ++new_number;
        if (edit.type == dtl::SES_DELETE) {
            lines.insert(lines.begin() + static_cast<ptrdiff_t>(run_start++),
                         {"del", html, old_number});
            continue;
        }
        lines.push_back({edit.type == dtl::SES_ADD ? "ins" : "span", html, new_number});
        if (edit.type == dtl::SES_COMMON) run_start = lines.size();
    }
    return lines;
}

void append_words(std::string& html, std::string_view text) {
    const std::string words = trim(text);
    if (words.empty()) return;
    html += "<p class=prose>";
    for (const std::string& line : split(words, '\n')) {
        const bool bold =
            line.size() > 4 && line.starts_with("**") && line.find("**", 2) == line.size() - 2;
        html += bold ? "<b>" : "";
        append_escaped(html, bold ? line.substr(2, line.size() - 4) : line);
        html += bold ? "</b>\n" : "\n";
    }
    html += "</p>";
}

/// Of three backticks that start a line.
size_t find_fence(std::string_view text, size_t from) {
    if (from == 0 && text.starts_with("```")) return 0;
    const size_t line_end = text.find("\n```", from);
    return line_end == std::string_view::npos ? line_end : line_end + 1;
}

}  // namespace

std::string listing_html(std::span<const std::string> lines) {
    if (lines.empty()) return "";
    std::string html = "<pre class=code tabindex=0><code>";
    for (const std::string& line : lines) html.append("<span>").append(line).append("\n</span>");
    return html + "</code></pre>";
}

LineChanges changes_between(std::span<const std::string> old_lines,
                            std::span<const std::string> new_lines) {
    std::vector<DiffLine> lines = diff_lines(old_lines, new_lines);
    LineChanges changes;
    for (size_t i = 0; i < lines.size(); ++i) {
        if (lines[i].tag == "span") continue;
        ++(lines[i].tag == "ins" ? changes.added : changes.removed);
        const size_t end = std::min(i + context_lines + 1, lines.size());
        for (size_t near = i - std::min(i, context_lines); near < end; ++near)
            lines[near].shown = true;
    }
    std::string& html = changes.html;
    for (size_t i = 0; i < lines.size(); ++i) {
        const DiffLine& line = lines[i];
        if (!line.shown) continue;
        if (!html.empty() && !lines[i - 1].shown) html += "<span class=gap>\n</span>";
        html += fmt::format("<{0} data-n={1}>{2}\n</{0}>", line.tag, line.number, line.html);
    }
    if (!html.empty()) html = "<pre class=\"code diff\" tabindex=0><code>" + html + "</code></pre>";
    return changes;
}

std::string prose_html(std::string_view text) {
    std::string html;
    while (true) {
        const size_t opening = find_fence(text, 0);
        const size_t code = text.find('\n', opening);
        const size_t closing = find_fence(text, code);
        if (closing == std::string_view::npos) break;
        append_words(html, text.substr(0, opening));
        const bool is_cpp = text.substr(opening).starts_with("```c");  // c, c++, cpp, cuda
        html += listing_html(highlight(text.substr(code + 1, closing - code - 1),
                                       is_cpp ? Language::cpp : Language::python));
        text.remove_prefix(closing + 3);
    }
    append_words(html, text);
    return html;
}

}  // namespace warpjudge
