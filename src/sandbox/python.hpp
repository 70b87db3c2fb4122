#pragma once

#include <stdexcept>
#include <string>

#include "base/files.hpp"
#include "base/json.hpp"

namespace warpjudge {

/// The interpreter that warpjudge is installed for.
fs::path find_python();

/// The message is what Python printed, or how it ended.
struct ScriptFailed : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// Calls `function` of the Python package, such as "_lint.lint", with the array `arguments`, in a
/// new interpreter. It is for work on Python's syntax, which needs no PyTorch and runs no user's
/// code. Any thread may call it. Throws ScriptFailed.
Json call_script(const std::string& function, const Json& arguments, double patience_s = 60);

}  // namespace warpjudge
