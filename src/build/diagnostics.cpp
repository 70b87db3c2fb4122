#include "build/diagnostics.hpp"

#include <cxxabi.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <utility>

#include "base/text.hpp"

namespace warpjudge {
namespace {

constexpr size_t most_errors = 4;
constexpr size_t most_quoted_lines = 2;
constexpr size_t most_line_bytes = 240;

bool is_error(std::string_view line) {
    constexpr std::array markers{"error: ",
                                 "error #",
                                 "error   : ",
                                 "fatal   : ",
                                 "cannot find -l",
                                 "undefined reference",
                                 "multiple definition"};
    return !line.starts_with(' ') && std::any_of(markers.begin(), markers.end(), [&](auto marker) {
        return contains(line, marker);
    });
}

/// The log without ninja's own lines and the commands that it echoes.
std::vector<std::string> compiler_output(std::string_view log, const std::string& build_folder) {
    std::vector<std::string> kept;
    bool command_follows = false;
    for (const std::string& line : split(log, '\n')) {
        const bool from_ninja = std::exchange(command_follows, line.starts_with("FAILED: ")) ||
                                command_follows || line.starts_with('[') ||
                                line.starts_with("ninja: ") ||
                                line.starts_with("Error building extension");
        if (from_ninja || line.empty()) continue;
        kept.push_back(shorten(replace_all(line, build_folder + "/", ""), most_line_bytes));
    }
    return kept;
}

}  // namespace

std::string extract_errors(std::string_view log, const std::string& build_folder) {
    const std::vector<std::string> lines = compiler_output(log, build_folder);
    std::vector<std::string> shown;
    size_t errors = 0;
    size_t quotes_left = 0;
    for (const std::string& line : lines) {
        if (is_error(line) && ++errors <= most_errors) {
            shown.push_back(line);
            quotes_left = most_quoted_lines;
        } else if (quotes_left > 0 && line.starts_with(' ')) {
            shown.push_back(line);
            --quotes_left;
        } else {
            quotes_left = 0;
        }
    }
    if (errors > most_errors)
        shown.push_back("... and " + count_of(errors - most_errors, "more error"));
    if (errors > 0) return fmt::to_string(fmt::join(shown, "\n"));
    return shorten(fmt::to_string(fmt::join(lines, "\n")), most_errors * most_line_bytes);
}

std::string undefined_symbol_in(std::string_view message) {
    const std::string mangled(message.substr(message.rfind(' ') + 1));
    const std::unique_ptr<char, decltype(&std::free)> readable(
        abi::__cxa_demangle(mangled.c_str(), nullptr, nullptr, nullptr), std::free);
    return readable && mangled.starts_with("_Z") ? readable.get() : mangled;
}

}  // namespace warpjudge
