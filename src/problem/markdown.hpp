#pragma once

#include <string>

namespace warpjudge {

/// Takes the code out of a model's reply in Markdown: the last Python block that defines ModelNew,
/// or else custom_kernel, Model or run, or else the last Python block. The lines before it are left
/// empty, so that line numbers stay those of the file. Any other text comes back as it is.
std::string without_markdown(const std::string& text);

}  // namespace warpjudge
