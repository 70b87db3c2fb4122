#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace warpjudge {

enum class Language : uint8_t { python, cpp };

/// The HTML of each line, whole in itself and without its line end. C++ and CUDA in Python's
/// triple-quoted strings are coloured as such. Accepts any bytes, in linear time.
std::vector<std::string> highlight(std::string_view source, Language language = Language::python);

}  // namespace warpjudge
