#include "problem/markdown.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "base/text.hpp"

namespace warpjudge {
namespace {

using TextLines = std::span<const std::string>;

struct Fence {
    size_t indent = 0;
    std::string marks;     ///< three or more backticks or tildes
    std::string language;  ///< in lower case

    bool holds_python() const {
        return language.empty() || language == "py" || language.starts_with("python");
    }
    bool can_end(const Fence& opening) const { return marks.starts_with(opening.marks); }
};

struct FencedBlock {
    size_t first_line = 0;  ///< from 0
    TextLines lines;
    size_t indent = 0;
};

size_t indent_of(std::string_view line) {
    return std::min(line.find_first_not_of(" \t"), line.size());
}

std::optional<Fence> fence_in(std::string_view line) {
    const size_t indent = indent_of(line);
    line.remove_prefix(indent);
    if (!line.starts_with("```") && !line.starts_with("~~~")) return std::nullopt;
    const size_t length = std::min(line.find_first_not_of(line[0]), line.size());
    std::string label = trim(line.substr(length));
    if (contains(label, "`")) return std::nullopt;  // inline code
    label.erase(std::min(label.find_first_of(" :"), label.size()));
    return Fence{indent, std::string(line.substr(0, length)), lower_case(label)};
}

/// Models also open a block at the end of a sentence.
std::optional<Fence> opening_fence_in(std::string_view line) {
    if (auto fence = fence_in(line)) return fence;
    return line.ends_with("```python") ? fence_in("```python") : std::nullopt;
}

/// And they close one at the end of its last line.
bool ends_in_fence(std::string_view line) {
    return !fence_in(line) && line.ends_with("```") && !contains(line, "#");
}

/// Given the quotes of the Python string that is open before the line, gives those after it.
std::string_view quotes_after(std::string_view line, std::string_view quotes) {
    size_t at = 0;
    while (at < line.size()) {
        const std::string_view rest = line.substr(at);
        if (quotes.empty()) {
            if (rest[0] == '#') break;
            const bool triple = rest.starts_with(R"(""")") || rest.starts_with("'''");
            if (rest[0] == '"' || rest[0] == '\'') quotes = rest.substr(0, triple ? 3 : 1);
            at += triple ? 3 : 1;
        } else if (rest.starts_with(quotes)) {
            at += std::exchange(quotes, {}).size();
        } else {
            at += rest[0] == '\\' ? 2 : 1;
        }
    }
    const bool continued = at > line.size();  // by a backslash
    return quotes.size() == 3 || continued ? quotes : std::string_view();
}

/// The first line that `is_wanted` outside Python's strings, or else the number of lines. Empty if
/// a string never ends.
template <class Predicate>
std::optional<size_t> find_outside_strings(TextLines lines, Predicate is_wanted) {
    std::string_view quotes;
    for (size_t i = 0; i < lines.size(); ++i) {
        if (quotes.empty() && is_wanted(lines[i])) return i;
        quotes = quotes_after(lines[i], quotes);
    }
    return quotes.empty() ? std::optional(lines.size()) : std::nullopt;
}

std::vector<FencedBlock> python_blocks(TextLines lines, size_t first_line) {
    std::vector<FencedBlock> blocks;
    // Each string that never ends costs a search to the end of the file, so that is allowed rarely.
    int searches_left = 16;
    for (size_t next = first_line; next < lines.size();) {
        const std::optional<Fence> opening = opening_fence_in(lines[next++]);
        if (!opening) continue;
        const auto ends_it = [&](const std::string& line) {
            const std::optional<Fence> fence = fence_in(line);
            return fence ? fence->can_end(*opening) : ends_in_fence(line);
        };
        const TextLines rest = lines.subspan(next);
        size_t count = std::ranges::find_if(rest, ends_it) - rest.begin();
        if (opening->holds_python() && searches_left > 0) {
            const std::optional<size_t> found = find_outside_strings(rest, ends_it);
            count = found.value_or(count);
            searches_left -= found ? 0 : 1;
        }
        const bool ends_in_last_line = count < rest.size() && ends_in_fence(rest[count]);
        if (opening->holds_python())
            blocks.push_back(
                {next, rest.first(count + (ends_in_last_line ? 1 : 0)), opening->indent});
        // A fence that names a language opens the next block: this one was never closed.
        const std::optional<Fence> end = count < rest.size() ? fence_in(rest[count]) : std::nullopt;
        next += count + (ends_in_last_line || (end && end->language.empty()) ? 1 : 0);
    }
    return blocks;
}

bool defines_name(TextLines lines, const std::string& name) {
    const std::vector<std::string> starts{"class " + name + "(", "class " + name + " (",
                                          "class " + name + ":", "def " + name + "(", name + " = "};
    return std::ranges::any_of(lines, [&](std::string_view line) {
        line.remove_prefix(indent_of(line));
        return std::ranges::any_of(starts,
                                   [&](const auto& start) { return line.starts_with(start); });
    });
}

/// In the order in which they win. `run` is too common a word to count in any other form.
std::optional<size_t> rank_of_definition(const FencedBlock& block) {
    constexpr std::array names{"ModelNew", "custom_kernel", "Model"};
    for (size_t rank = 0; rank < names.size(); ++rank) {
        if (defines_name(block.lines, names.at(rank))) return rank;
    }
    const auto defines_run = [&](std::string_view line) {
        return line.substr(std::min(block.indent, indent_of(line))).starts_with("def run(");
    };
    return std::ranges::any_of(block.lines, defines_run) ? std::optional(names.size())
                                                         : std::nullopt;
}

std::optional<FencedBlock> block_to_judge(TextLines lines, size_t first_fence_line) {
    // Where the prompt opened the fence, the reply starts with code and only closes it.
    const std::optional<Fence> first = fence_in(lines[first_fence_line]);
    const bool may_start_with_code =
        first && first->language.empty() &&
        find_outside_strings(lines, opening_fence_in) == first_fence_line;
    std::vector<FencedBlock> blocks =
        python_blocks(lines, may_start_with_code ? first_fence_line : 0);
    const bool has_python = !blocks.empty();
    if (may_start_with_code) blocks.insert(blocks.begin(), {0, lines.first(first_fence_line), 0});
    const auto best = std::ranges::min_element(
        blocks.rbegin(), blocks.rend(), {},
        [](const FencedBlock& block) { return rank_of_definition(block).value_or(SIZE_MAX); });
    if (best != blocks.rend() && rank_of_definition(*best)) return *best;
    return has_python ? std::optional(blocks.back()) : std::nullopt;
}

}  // namespace

std::string without_markdown(const std::string& text) {
    if (!contains(text, "```") && !contains(text, "~~~")) return text;
    const std::vector<std::string> lines = split(text, '\n');
    // Python has no use for a fence outside its strings. Prose may seem to open an endless string.
    const size_t first_fence_line = find_outside_strings(lines, fence_in).value_or(0);
    if (first_fence_line == lines.size()) return text;
    const std::optional<FencedBlock> block = block_to_judge(lines, first_fence_line);
    // Without a model in a block, an endless string is more likely Python's, and its error to
    // report.
    if (!block || (!fence_in(lines[first_fence_line]) && !rank_of_definition(*block))) return text;
    std::string code(block->first_line, '\n');
    for (const std::string& line : block->lines) {
        code.append(line, std::min(block->indent, indent_of(line))).push_back('\n');
    }
    if (code.ends_with("```\n")) code.erase(code.find_last_not_of("`\n") + 1).push_back('\n');
    return code;
}

}  // namespace warpjudge
