#pragma once

#include "build/diagnostics.hpp"
#include "protocol/messages.hpp"

namespace warpjudge {

struct Explanation {
    std::string errors;  ///< the first few, each at the author's line, which is quoted
    std::string fix;     ///< empty unless one is a well-known mistake

    // Of the first error that has a place in one of the author's files:
    std::string path;
    int line = 0;
    std::string line_text;
};

/// `author` is the Python file that asked for the build.
Explanation explain(const std::vector<CompileError>& errors, const StockPlan& plan,
                    const Source& author);

}  // namespace warpjudge
