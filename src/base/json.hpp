#pragma once

#include <nlohmann/json.hpp>
#include <optional>

namespace warpjudge {

using Json = nlohmann::json;
using OrderedJson = nlohmann::ordered_json;  // for what people read

/// Serialises without failing on bytes that are not UTF-8, which compilers and candidates print.
template <class AnyJson>
std::string dump(const AnyJson& json, int indent = -1) {
    return json.dump(indent, ' ', false, AnyJson::error_handler_t::replace);
}

/// For text from outside, since copying and printing JSON recurse. If it is no JSON, or nests too
/// deeply, `why_not` says so.
std::optional<OrderedJson> parse_shallow_json(std::string_view text, std::string* why_not = nullptr,
                                              int most_levels = 64);

}  // namespace warpjudge

/// Gives a struct a JSON form whose keys are the listed members.
#define WARPJUDGE_JSON NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE

namespace nlohmann {

template <class T>
struct adl_serializer<std::optional<T>> {
    template <class AnyJson>
    static void to_json(AnyJson& json, const std::optional<T>& value) {
        json = value ? AnyJson(*value) : AnyJson();
    }
    template <class AnyJson>
    static void from_json(const AnyJson& json, std::optional<T>& value) {
        value = json.is_null() ? std::nullopt : std::optional(json.template get<T>());
    }
};

}  // namespace nlohmann
