#pragma once

// Reads JSON from another program, in which any field may be missing, null or of another type.

#include <algorithm>

#include "base/json.hpp"

namespace warpjudge {

/// Null if there is none.
inline const OrderedJson& field(const OrderedJson& object, const char* name) {
    static const OrderedJson null;
    const auto found = object.find(name);
    return found != object.end() ? *found : null;
}

inline std::string text_field(const OrderedJson& object, const char* name) {
    const OrderedJson& value = field(object, name);
    return value.is_string() ? value.get<std::string>() : "";
}

/// Within bounds, so that sums of them cannot overflow.
inline int64_t count_field(const OrderedJson& object, const char* name) {
    const OrderedJson& value = field(object, name);
    return value.is_number() ? static_cast<int64_t>(std::clamp(value.get<double>(), 0.0, 1e12)) : 0;
}

inline const OrderedJson& list_field(const OrderedJson& object, const char* name) {
    static const OrderedJson none = OrderedJson::array();
    const OrderedJson& value = field(object, name);
    return value.is_array() ? value : none;
}

}  // namespace warpjudge
