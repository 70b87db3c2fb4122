#include "imports/python_json.hpp"

#include <array>

namespace warpjudge {
namespace {

/// Python writes these for floats that JSON has no words for.
std::string with_null_for_nan(std::string_view text) {
    constexpr std::array<std::string_view, 3> words{"NaN", "Infinity", "-Infinity"};
    std::string json;
    size_t copied = 0;
    bool in_string = false;
    for (size_t i = 0; i < text.size(); ++i) {
        if (text[i] == '"') in_string = !in_string;
        if (in_string) {
            i += text[i] == '\\' ? 1 : 0;
            continue;
        }
        for (const std::string_view word : words) {
            if (text[i] != word.front() || !text.substr(i).starts_with(word)) continue;
            json.append(text.substr(copied, i - copied)).append("null");
            copied = i + word.size();
            i = copied - 1;
            break;
        }
    }
    return json.append(text.substr(copied));
}

}  // namespace

OrderedJson parse_python_json(std::string_view text) {
    std::string why_not;
    std::optional<OrderedJson> json = parse_shallow_json(with_null_for_nan(text), &why_not);
    if (!json) throw std::runtime_error(why_not);
    return std::move(*json);
}

OrderedJson read_python_json(const fs::path& file) {
    return parse_python_json(read_file(file));
}

}  // namespace warpjudge
