#include "protocol/values.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <numeric>

#include "base/text.hpp"
#include "protocol/channel.hpp"

namespace warpjudge {

void to_json(Json& json, DType dtype) {
    json = info(dtype).name;
}

void from_json(const Json& json, DType& dtype) {
    const auto name = json.get<std::string>();
    const auto* entry = std::find_if(dtype_table.begin(), dtype_table.end(),
                                     [&](const DTypeInfo& known) { return known.name == name; });
    if (entry == dtype_table.end()) throw ProtocolError("a tensor has an unknown dtype");
    dtype = entry->dtype;
}

int64_t TensorLayout::element_count() const {
    return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

size_t TensorLayout::span_bytes() const {
    if (shape.size() != strides.size() || shape.size() > most_dimensions) {
        throw ProtocolError("a tensor has an impossible number of dimensions");
    }
    int64_t count = 1;
    int64_t span = 1;
    bool impossible = false;
    for (size_t axis = 0; axis < shape.size() && !impossible; ++axis) {
        int64_t reach = 0;
        impossible = shape[axis] < 0 || strides[axis] < 0 ||
                     __builtin_mul_overflow(count, shape[axis], &count) ||
                     __builtin_mul_overflow(shape[axis] - 1, strides[axis], &reach) ||
                     __builtin_add_overflow(span, reach, &span);
    }
    if (count == 0 && !impossible) return 0;
    int64_t bytes = 0;
    if (impossible || __builtin_mul_overflow(span, info(dtype).bytes, &bytes)) {
        throw ProtocolError("a tensor has an impossible shape");
    }
    return bytes;
}

std::string TensorLayout::describe() const {
    return fmt::format("{}[{}]", info(dtype).name, fmt::join(shape, ", "));
}

std::string Node::describe() const {
    switch (kind) {
        case Kind::tensor: return layout.describe();
        case Kind::tuple: return "a tuple of " + count_of(children, "item");
        case Kind::list: return "a list of " + count_of(children, "item");
        case Kind::dict: return "a dict of " + count_of(children, "item");
        case Kind::text: return "'" + shorten(text, 60) + "'";
        default: return shorten(text, 200);
    }
}

size_t tensor_bytes(const Values& values) {
    size_t bytes = 0;
    for (const Node& node : values)
        bytes += node.kind == Kind::tensor ? node.layout.span_bytes() : 0;
    return bytes;
}

const Node* find_node(const Values& values, const std::string& path) {
    const auto found = std::ranges::find(values, path, &Node::path);
    return found == values.end() ? nullptr : &*found;
}

void Parcel::validate() const {
    for (const Node& node : values) {
        if (node.kind > Kind::text) throw ProtocolError("a value is of an unknown kind");
        if (node.kind != Kind::tensor) continue;
        if (node.offset_bytes % parcel_alignment_bytes != 0 || node.offset_bytes > size_bytes ||
            node.layout.span_bytes() > size_bytes - node.offset_bytes) {
            throw ProtocolError("a tensor lies outside the memory that came with it");
        }
    }
}

std::string full_path(const std::string& path) {
    // A call with gradients returns a dict whose keys are whole names, as in ['=inputs[0].grad'],
    // and takes one as its last input.
    constexpr size_t name_start = 3;
    const bool is_input = path.starts_with(inputs_root);
    const std::string rest = path.substr(is_input ? path.find(']') + 1 : 0);
    if (rest.starts_with("['=") || rest.starts_with("[\"=")) {
        if (const size_t end = rest.find(std::string{rest[1], ']'}); end != std::string::npos)
            return rest.substr(name_start, end - name_start) + rest.substr(end + 2);
    }
    return is_input ? path : "output" + path;
}

std::string input_name(const std::string& path) {
    return full_path(std::string(inputs_root) + path);
}

}  // namespace warpjudge
