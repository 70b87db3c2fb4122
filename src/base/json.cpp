#include "base/json.hpp"

namespace warpjudge {
namespace {

bool nests_deeper_than(std::string_view text, int most_levels) {
    int levels = 0;
    bool in_string = false;
    for (size_t i = 0; i < text.size() && levels <= most_levels; ++i) {
        const char c = text[i];
        if (c == '"') in_string = !in_string;
        if (in_string && c == '\\') ++i;
        if (!in_string && (c == '[' || c == '{')) ++levels;
        if (!in_string && (c == ']' || c == '}')) --levels;
    }
    return levels > most_levels;
}

}  // namespace

std::optional<OrderedJson> parse_shallow_json(std::string_view text, std::string* why_not,
                                              int most_levels) {
    std::string complaint = "it nests more than " + std::to_string(most_levels) + " levels deep";
    try {
        if (!nests_deeper_than(text, most_levels)) return OrderedJson::parse(text);
    } catch (const OrderedJson::exception& error) {
        complaint = error.what();
        complaint.erase(0, complaint.find("] ") + 2);  // "[json.exception.parse_error.101] "
    }
    if (why_not != nullptr) *why_not = complaint;
    return std::nullopt;
}

}  // namespace warpjudge
