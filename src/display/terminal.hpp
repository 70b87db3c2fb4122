#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace warpjudge {

enum class Tone : uint8_t { good, bad, caution, strong, faint };

/// How text is shown. The default is plain, as for a pipe.
struct Terminal {
    bool interactive = false;  ///< lines can be redrawn
    bool coloured = false;
    size_t columns = 100;

    /// Honours NO_COLOR and TERM=dumb.
    static Terminal of_stdout();

    std::string paint(Tone tone, std::string_view text) const;

    /// Indents every line, and breaks the first one at spaces to fit. Later lines are quoted
    /// output, whose layout matters.
    std::string paragraph(std::string_view text, size_t indent) const;
};

/// Writes to stdout at once. A closed pipe is not an error.
void print(std::string_view text);

}  // namespace warpjudge
