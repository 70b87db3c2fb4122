#include "worker/core/torch_bridge.hpp"

#include <dlpack/dlpack.h>
#include <fmt/format.h>

#include <algorithm>

namespace warpjudge {
namespace {

using python::Object;

constexpr int deepest_nesting = 32;  // also ends a list that holds itself

Object type_of(const Object& object) {
    return Object::steal(PyObject_Type(object.get()));
}

Object builtin(const char* name) {
    return python::import("builtins").attr(name);
}

/// Valid while the capsule lives.
const DLTensor& unwrap(const Object& capsule) {
    return static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule.get(), "dltensor"))
        ->dl_tensor;
}

std::byte* data_of(const DLTensor& tensor) {
    return static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
}

std::optional<TensorLayout> layout_of(const DLTensor& tensor) {
    const auto* type = std::find_if(dtype_table.begin(), dtype_table.end(), [&](const auto& known) {
        return known.dlpack_code == tensor.dtype.code && known.bytes * 8 == tensor.dtype.bits;
    });
    if (type == dtype_table.end() || static_cast<size_t>(tensor.ndim) > most_dimensions) {
        return std::nullopt;
    }
    return TensorLayout{type->dtype,
                        {tensor.shape, tensor.shape + tensor.ndim},
                        {tensor.strides, tensor.strides + tensor.ndim}};
}

Kind kind_of(PyObject* object) {
    if (PyTuple_Check(object)) return Kind::tuple;
    if (PyList_Check(object)) return Kind::list;
    if (PyDict_Check(object)) return Kind::dict;
    if (object == Py_None) return Kind::none;
    if (PyBool_Check(object)) return Kind::boolean;
    if (PyLong_Check(object)) return Kind::integer;
    if (PyFloat_Check(object)) return Kind::real;
    return PyUnicode_Check(object) ? Kind::text : Kind::foreign;
}

bool is_container(Kind kind) {
    return kind == Kind::tuple || kind == Kind::list || kind == Kind::dict;
}

Object materialize_scalar(const Node& node) {
    switch (node.kind) {
        case Kind::boolean: return python::to_object(node.text == "True");
        case Kind::integer: return builtin("int")(node.text);
        case Kind::real: return builtin("float")(node.text);
        case Kind::text: return python::to_object(node.text);
        default: return python::to_object(nullptr);
    }
}

}  // namespace

TorchBridge::TorchBridge(Device& device) : device_(device) {
    const Object torch = python::import("torch");
    tensor_type_ = torch.attr("Tensor");
    parameter_type_ = torch.attr("nn").attr("Parameter");
    resolve_conj_ = torch.attr("resolve_conj");
    resolve_neg_ = torch.attr("resolve_neg");
    to_dlpack_ = torch.attr("to_dlpack");
    allocate_ = python::import("warpjudge._worker.tensors").attr("allocator")(device.is_gpu());
}

LiveValues TorchBridge::describe(const Object& root) const {
    LiveValues live;
    add(root, {}, 0, live);
    return live;
}

void TorchBridge::add(const Object& object, Node node, int depth, LiveValues& live) const {
    node.kind = depth < deepest_nesting ? kind_of(object.get()) : Kind::foreign;
    if (is_container(node.kind)) return add_children(object, std::move(node), depth, live);
    // A subclass of Tensor could put its work off until someone looks.
    const Object type = type_of(object);
    if (type.get() == tensor_type_.get() || type.get() == parameter_type_.get()) {
        describe_tensor(object, node, live);
    } else if (node.kind == Kind::foreign) {
        node.text = "an object of type " + type.attr("__name__").str();
    } else {
        node.text = object.str();
    }
    live.values.push_back(std::move(node));
}

void TorchBridge::add_children(const Object& container, Node node, int depth,
                               LiveValues& live) const {
    const std::vector<Object> items = container.items();
    node.children = items.size();
    live.values.push_back(node);
    for (size_t position = 0; position < items.size(); ++position) {
        Node child;
        Object value = items[position];
        if (node.kind == Kind::dict) {
            child.key = Object::steal(PyObject_Repr(value.get())).str();
            value = Object::steal(PyObject_GetItem(container.get(), value.get()));
        }
        child.path = fmt::format("{}[{}]", node.path,
                                 node.kind == Kind::dict ? child.key : std::to_string(position));
        add(value, std::move(child), depth + 1, live);
    }
}

void TorchBridge::describe_tensor(const Object& tensor, Node& node, LiveValues& live) const {
    node.text = "a tensor of a dtype, layout or rank that cannot be judged";
    try {
        live.owners.push_back(to_dlpack_(resolve_neg_(resolve_conj_(tensor))));
    } catch (const python::Error&) {
        return;  // sparse, quantised or without storage
    }
    const DLTensor& exported = unwrap(live.owners.back());
    if (exported.device.device_type != (device_.is_gpu() ? kDLCUDA : kDLCPU)) {
        node.text = device_.is_gpu() ? "a tensor that is not on the GPU"
                                     : "a tensor that is not on the CPU";
    } else if (const auto layout = layout_of(exported)) {
        node.kind = Kind::tensor;
        node.text.clear();
        node.layout = *layout;
        node.data = data_of(exported);
    }
}

Object TorchBridge::materialize(const Values& values, uint64_t salt) const {
    auto next = values.begin();
    return materialize_next(next, salt);
}

Object TorchBridge::materialize_next(Values::const_iterator& next, uint64_t salt) const {
    const Node& node = *next++;
    if (node.kind == Kind::tensor) return materialize_tensor(node, salt);
    if (!is_container(node.kind)) return materialize_scalar(node);
    std::vector<Object> items(node.children);
    for (Object& item : items) {
        const std::string& key = next->key;
        item = materialize_next(next, salt);
        if (node.kind != Kind::dict) continue;
        item = python::make_tuple({python::import("ast").attr("literal_eval")(key), item});
    }
    Object tuple = python::make_tuple(items);
    if (node.kind == Kind::tuple) return tuple;
    return builtin(node.kind == Kind::list ? "list" : "dict")(tuple);
}

Object TorchBridge::materialize_tensor(const Node& node, uint64_t salt) const {
    const TensorLayout& layout = node.layout;
    Object tensor = allocate_(layout.dtype, layout.shape, layout.strides);
    std::byte* data = data_of(unwrap(to_dlpack_(tensor)));
    if (salt != 0 && node.continuous) {
        device_.copy_salted(data, node.data, layout.span_bytes(), layout.dtype, salt);
    } else {
        device_.copy(data, node.data, layout.span_bytes());
    }
    return tensor;
}

}  // namespace warpjudge
