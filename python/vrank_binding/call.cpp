#include "call.hpp"

#include <algorithm>
#include <utility>

namespace vrank::binding {
namespace {

// A snapshot of the input's tensors, which keeps them alive while the GIL is released.
class Inputs {
  public:
    explicit Inputs(PyObject* ranks) : is_list_(PyList_Check(ranks) || PyTuple_Check(ranks)) {
        tuple_ = own(is_list_ ? PySequence_Tuple(ranks) : PyTuple_Pack(1, ranks));
        if (size() == 0) raise(PyExc_ValueError, "the list of ranks is empty");
    }

    bool is_list() const { return is_list_; }
    int64_t size() const { return PyTuple_Size(tuple_.get()); }
    PyObject* operator[](int64_t index) const { return PyTuple_GetItem(tuple_.get(), index); }
    const char* role() const { return is_list_ ? "a rank" : "the input"; }

  private:
    bool is_list_;
    Object tuple_;
};

bool needs_dispatcher(const Arguments& arguments, const Inputs& inputs) {
    // No short cuts: is_plain also rejects what is no tensor.
    bool plain = true;
    for (int64_t i = 0; i < inputs.size(); ++i) plain &= is_plain(inputs[i], inputs.role());
    if (arguments.weights != Py_None) plain &= is_plain(arguments.weights, "weights");
    if (arguments.out != Py_None) plain &= is_plain(arguments.out, "out");
    return !plain || is_recording();
}

[[noreturn]] void raise_mismatch(PyObject* type, const char* attribute_name, const TensorView& view,
                                 const std::string& role, const TensorView& first) {
    raise(type, role + " has " + attribute_name + " " + describe(view.object, attribute_name) +
                    ", but the input has " + describe(first.object, attribute_name));
}

void check_dtype_and_device(const TensorView& view, const std::string& role,
                            const TensorView& first) {
    if (view.dtype != first.dtype) raise_mismatch(PyExc_TypeError, "dtype", view, role, first);
    if (view.device_index != first.device_index) {
        raise_mismatch(PyExc_ValueError, "device", view, role, first);
    }
}

bool same_strides(const Layout& a, const Layout& b) {
    for (size_t axis = 0; axis < a.shape.size(); ++axis) {
        if (a.shape[axis] > 1 && a.strides[axis] != b.strides[axis]) return false;
    }
    return true;
}

// Returns whether all ranks share the first one's strides, as the library needs.
bool collect_ranks(const Inputs& inputs, const TensorView& first, Separate& separate) {
    bool uniform = true;
    separate = {{first.data}, first.layout};
    for (int64_t i = 1; i < inputs.size(); ++i) {
        const std::string role = "rank " + std::to_string(i);
        const TensorView view = view_of(inputs[i], role.c_str());
        check_dtype_and_device(view, role, first);
        if (view.layout.shape != first.layout.shape) {
            raise_mismatch(PyExc_ValueError, "shape", view, role, first);
        }
        uniform = uniform && same_strides(view.layout, first.layout);
        separate.data.push_back(view.data);
    }
    return uniform || std::count(first.layout.shape.begin(), first.layout.shape.end(), 0) > 0;
}

// `copy` keeps the weights alive if they had to be converted.
Weights prepare_weights(PyObject* weights, int64_t ranks, const TensorView& first, Object& copy) {
    TensorView view = view_of(weights, "weights");
    if (view.device_index != first.device_index) {
        raise_mismatch(PyExc_ValueError, "device", view, "weights", first);
    }
    if (view.layout.shape.size() != 1 || view.layout.shape[0] != ranks) {
        raise(PyExc_ValueError, "weights has shape " + describe(weights, "shape") +
                                    ", but there are " + std::to_string(ranks) + " ranks");
    }
    copy = convert_weights(view, first.dtype);
    if (copy != nullptr) view = view_of(copy.get(), "weights");
    if (view.data == nullptr && ranks > 0) raise(PyExc_ValueError, "weights has no storage");
    return {view.data, view.dtype};
}

void reduce_unlocked(const Reduction& reduction, const Output* output, const Device& device) {
    const WithoutGil unlocked;
    if (output == nullptr) return all_reduce(reduction, device);
    reduce(reduction, *output, device);
}

Object write_result(const Arguments& arguments, const Inputs& inputs, const TensorView& first,
                    const Reduction& reduction) {
    DeviceScope scope(first.device_index);
    if (arguments.in_place) {
        reduce_unlocked(reduction, nullptr, scope.device());
        for (int64_t i = 0; i < inputs.size(); ++i) mark_modified(inputs[i]);
        return own(Py_NewRef(arguments.ranks));
    }
    if (arguments.out != Py_None) {
        TensorView out = view_of(arguments.out, "out");
        check_dtype_and_device(out, "out", first);
        const Output output{out.data, std::move(out.layout)};
        reduce_unlocked(reduction, &output, scope.device());
        mark_modified(arguments.out);
        return own(Py_NewRef(arguments.out));
    }
    std::vector<int64_t> shape = result_shape(reduction);
    NewTensor result = scope.allocate(first.dtype, shape);
    const Output output{result.data, {std::move(shape)}};
    reduce_unlocked(reduction, &output, scope.device());
    return std::move(result.object);
}

}  // namespace

Object run(const Arguments& arguments) {
    const Inputs inputs(arguments.ranks);
    const int64_t dim = to_integer(arguments.dim);
    if (inputs.is_list() && dim != 0) {
        raise(PyExc_ValueError, "a list is reduced over its items, so dim must be 0");
    }
    if (!arguments.is_dispatched && needs_dispatcher(arguments, inputs)) {
        return own(Py_NewRef(Py_NotImplemented));
    }

    TensorView first = view_of(inputs[0], inputs.role());
    Reduction reduction{arguments.op, first.dtype, {}};
    if (!inputs.is_list()) {
        reduction.ranks = Stacked{first.data, std::move(first.layout), dim};
    } else if (!collect_ranks(inputs, first, reduction.ranks.emplace<Separate>())) {
        return own(Py_NewRef(Py_NotImplemented));
    }
    Object weights_copy;
    if (arguments.weights != Py_None) {
        reduction.weights =
            prepare_weights(arguments.weights, rank_count(reduction), first, weights_copy);
    }
    return write_result(arguments, inputs, first, reduction);
}

}  // namespace vrank::binding
