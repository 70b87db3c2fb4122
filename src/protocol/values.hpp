#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "base/json.hpp"
#include "protocol/dtype.hpp"

namespace warpjudge {

void to_json(Json& json, DType dtype);
void from_json(const Json& json, DType& dtype);

struct TensorLayout {
    DType dtype = DType::float32;
    std::vector<int64_t> shape;
    std::vector<int64_t> strides;  ///< in elements

    int64_t element_count() const;

    /// From the first element to the end of the last. Throws ProtocolError unless the layout is
    /// one that a tensor could have.
    size_t span_bytes() const;

    /// "float32[4, 16, 48]".
    std::string describe() const;
};
WARPJUDGE_JSON(TensorLayout, dtype, shape, strides)

enum class Kind : uint8_t {
    foreign,
    tensor,
    tuple,
    list,
    dict,
    none,
    boolean,
    integer,
    real,
    text
};

/// How an input's elements may be moved without breaking anything that the problem relies on.
enum class Freedom : uint8_t { none, order, repeats };
NLOHMANN_JSON_SERIALIZE_ENUM(Freedom, {{Freedom::none, "none"},
                                       {Freedom::order, "order"},
                                       {Freedom::repeats, "repeats"}})

/// One part of a nested Python value.
struct Node {
    Kind kind = Kind::foreign;
    std::string path;     ///< from the root, as Python would index it: "[1]['loss']"
    std::string key;      ///< its repr, if the parent is a dict
    size_t children = 0;  ///< of a tuple, list or dict
    std::string text;     ///< a scalar's value, or what a foreign object is

    TensorLayout layout;
    bool continuous = false;          ///< holds fractions, so it is neither a mask nor indices
    bool ordered = false;             ///< its rows look sorted, which the problem may rely on
    bool structured = false;          ///< was built to have a property, such as unit length
    Freedom freedom = Freedom::none;  ///< only if it is not continuous
    size_t offset_bytes = 0;          ///< within a parcel
    std::byte* data = nullptr;        ///< within this process; never sent

    /// "float32[16, 48]", "a tuple of 2 items", "2.5".
    std::string describe() const;

    bool takes_salt() const { return continuous || freedom != Freedom::none; }
};
WARPJUDGE_JSON(Node, kind, path, key, children, text, layout, continuous, ordered, structured,
               freedom, offset_bytes)

/// The arguments or the result of `forward`, each container followed by what it holds.
using Values = std::vector<Node>;

size_t tensor_bytes(const Values& values);

/// Null if there is none.
const Node* find_node(const Values& values, const std::string& path);

/// Starts the path of an input where it stands among a call's results.
constexpr std::string_view inputs_root = "inputs";

/// "output[1]", "inputs[0]" or "self.weight.grad", for a path among a call's results.
std::string full_path(const std::string& path);

/// "inputs[0]" or "output.grad", for a path among a call's inputs.
std::string input_name(const std::string& path);

/// Values on their way between workers. The tensors lie in memory that `memory` maps: a sealed
/// memfd on the CPU, a virtual-memory handle on a GPU. The supervisor only passes it along.
struct Parcel {
    Values values;
    size_t size_bytes = 0;
    std::shared_ptr<const Fd> memory;
    uint64_t memory_id = 0;  ///< the same whenever one sender uses that memory again

    /// Throws ProtocolError if a tensor is misaligned or reaches outside the memory.
    void validate() const;
};
WARPJUDGE_JSON(Parcel, values, size_bytes, memory_id)

constexpr size_t parcel_alignment_bytes = 256;

}  // namespace warpjudge
