#include "build/source_lines.hpp"

#include <algorithm>
#include <cctype>

#include "base/files.hpp"
#include "base/text.hpp"

namespace warpjudge {
namespace {

constexpr size_t most_quoted_file_bytes = size_t{4} << 20;
constexpr size_t most_quoted_files = 32;
constexpr int neighbours_each_way = 12;
// Without the line itself, as when an f-string has changed it, its neighbours must match this much.
constexpr size_t least_neighbour_bytes = 40;

/// Each line without what escapes, f-strings and indentation change.
std::vector<std::string> bare_lines(std::string_view text) {
    std::vector<std::string> lines = split(text, '\n');
    for (std::string& line : lines) {
        std::erase_if(line,
                      [](unsigned char byte) { return std::isspace(byte) != 0 || byte == '\\'; });
        line = replace_all(replace_all(line, "{{", "{"), "}}", "}");
    }
    return lines;
}

std::string numbered_line(const std::vector<std::string>& lines, int number) {
    return number >= 1 && number <= std::ssize(lines) ? trim(lines[number - 1]) : "";
}

}  // namespace

void quote_lines(std::vector<CompileError>& errors, const View& view) {
    std::map<std::string, std::vector<std::string>> files;
    for (CompileError& error : errors) {
        if (!error.file.starts_with('/')) continue;
        if (!files.contains(error.file) && files.size() < most_quoted_files) {
            files[error.file] =
                split(view.read(error.file, most_quoted_file_bytes).value_or(""), '\n');
        }
        if (files.contains(error.file)) error.quote = numbered_line(files[error.file], error.line);
    }
}

std::string line_at(const CompileError& error, const StockPlan& plan) {
    if (error.file.starts_with('/')) return error.quote;
    return numbered_line(split(plan.text_of(error.file), '\n'), error.line);
}

std::optional<int> find_in_python(std::string_view source, int number, std::string_view python) {
    const std::vector<std::string> wanted = bare_lines(source);
    const std::vector<std::string> lines = bare_lines(python);
    const auto matching_bytes = [&](int at, int offset) -> size_t {
        const int own = number - 1 + offset;
        const int there = at + offset;
        if (own < 0 || own >= std::ssize(wanted) || there < 0 || there >= std::ssize(lines))
            return 0;
        return contains(lines[there], wanted[own]) ? wanted[own].size() : 0;
    };
    std::optional<int> best;
    size_t best_score = least_neighbour_bytes;
    for (int at = 0; at < std::ssize(lines); ++at) {
        size_t score =
            matching_bytes(at, 0) > 0 ? least_neighbour_bytes + 2 * matching_bytes(at, 0) : 0;
        for (int offset = -neighbours_each_way; offset <= neighbours_each_way; ++offset) {
            score += matching_bytes(at, offset);
        }
        if (score > best_score) best = at + 1;
        best_score = std::max(best_score, score);
    }
    return best;
}

}  // namespace warpjudge
