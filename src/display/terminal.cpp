#include "display/terminal.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "base/files.hpp"
#include "base/text.hpp"

namespace warpjudge {

Terminal Terminal::of_stdout() {
    Terminal terminal;
    terminal.interactive = isatty(STDOUT_FILENO) != 0 && environment_variable("TERM") != "dumb";
    terminal.coloured = terminal.interactive && !environment_variable("NO_COLOR");
    winsize size{};
    if (terminal.interactive && ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0) {
        terminal.columns = std::clamp<size_t>(size.ws_col, 40, terminal.columns);
    }
    return terminal;
}

std::string Terminal::paint(Tone tone, std::string_view text) const {
    constexpr std::array escapes{"1;32", "1;31", "1;33", "1", "2"};
    if (!coloured) return std::string(text);
    return fmt::format("\x1b[{}m{}\x1b[0m", escapes.at(static_cast<size_t>(tone)), text);
}

std::string Terminal::paragraph(std::string_view text, size_t indent) const {
    std::vector<std::string> lines = split(printable(text), '\n');
    if (lines.empty()) return "";
    std::vector<std::string> wrapped;
    for (const std::string& word : split(lines.front(), ' ')) {
        if (wrapped.empty() || indent + wrapped.back().size() + 1 + word.size() > columns) {
            wrapped.push_back(word);
        } else {
            wrapped.back() += " " + word;
        }
    }
    std::string result;
    for (const std::string& line : wrapped) result += fmt::format("{:{}}{}\n", "", indent, line);
    for (size_t i = 1; i < lines.size(); ++i)
        result += fmt::format("{:{}}{}\n", "", indent + 2, lines[i]);
    return result;
}

void print(std::string_view text) {
    std::fwrite(text.data(), 1, text.size(), stdout);
    std::fflush(stdout);
}

}  // namespace warpjudge
