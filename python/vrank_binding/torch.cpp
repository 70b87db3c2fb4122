#include "torch.hpp"

#include <array>

namespace vrank::binding {
namespace {

PyObject* intern(const char* name) {
    return own(PyUnicode_InternFromString(name)).release();
}

PyObject* import(const char* module, const char* name) {
    return own(PyObject_GetAttrString(own(PyImport_ImportModule(module)).get(), name)).release();
}

// Looked up once, and kept for the life of the process.
struct Torch {
    PyObject* tensor_type = import("torch", "Tensor");
    PyObject* parameter_type = import("torch.nn", "Parameter");
    // In the order of DType.
    std::array<PyObject*, 4> dtypes = {import("torch", "float16"), import("torch", "bfloat16"),
                                       import("torch", "float32"), import("torch", "float64")};
    PyObject* strided = import("torch", "strided");
    PyObject* internals = import("torch", "_C");
    PyObject* get_num_threads = import("torch", "get_num_threads");
    PyObject* is_grad_enabled = import("torch", "is_grad_enabled");
    PyObject* increment_version = import("torch.autograd.graph", "increment_version");
    PyObject* is_jit_tracing = import("torch._C", "_is_tracing");
    PyObject* in_functorch = import("torch._C", "_are_functorch_transforms_active");
    PyObject* get_dispatch_mode = import("torch._C", "_get_dispatch_mode");
    PyObject* count_dispatch_modes = import("torch._C", "_len_torch_dispatch_stack");
    PyObject* mode_keys = import("torch._C", "_TorchDispatchModeKey");
    PyObject* forward_ad = import("torch.autograd", "forward_ad");

    PyObject* contiguous = intern("contiguous");
    PyObject* current_level = intern("_current_level");
    PyObject* current_stream = intern("_cuda_getCurrentRawStream");
    PyObject* data_ptr = intern("data_ptr");
    PyObject* dtype = intern("dtype");
    PyObject* get_device = intern("get_device");
    PyObject* is_cpu = intern("is_cpu");
    PyObject* is_cuda = intern("is_cuda");
    PyObject* is_neg = intern("is_neg");
    PyObject* layout = intern("layout");
    PyObject* new_empty = intern("new_empty");
    PyObject* proxy = intern("PROXY");
    PyObject* requires_grad = intern("requires_grad");
    PyObject* shape = intern("shape");
    PyObject* stride = intern("stride");
    PyObject* to = intern("to");
};

const Torch* torch = nullptr;

bool is_true(const Object& value) {
    return value.get() == Py_True;
}

std::vector<int64_t> to_integers(const Object& tuple) {
    const Py_ssize_t size = PyTuple_Size(tuple.get());
    if (size < 0) throw PythonError{};
    std::vector<int64_t> values(size);
    for (Py_ssize_t i = 0; i < size; ++i) values[i] = to_integer(PyTuple_GetItem(tuple.get(), i));
    return values;
}

DType dtype_of(PyObject* tensor, const char* role) {
    const Object dtype = attribute(tensor, torch->dtype);
    for (size_t i = 0; i < torch->dtypes.size(); ++i) {
        if (dtype.get() == torch->dtypes[i]) return static_cast<DType>(i);
    }
    raise(PyExc_TypeError, std::string(role) + " has dtype " + to_text(dtype.get()) +
                               "; vrank takes float16, bfloat16, float32 and float64");
}

int device_index_of(PyObject* tensor, const char* role) {
    if (is_true(attribute(tensor, torch->is_cuda))) {
        return static_cast<int>(to_integer(call_method(tensor, torch->get_device).get()));
    }
    if (is_true(attribute(tensor, torch->is_cpu))) return cpu_index;
    raise(PyExc_ValueError, std::string(role) + " is on device " + describe(tensor, "device") +
                                "; vrank runs on cpu and cuda");
}

bool is_in_make_fx() {
    if (to_integer(call(torch->count_dispatch_modes).get()) == 0) return false;
    const Object key = attribute(torch->mode_keys, torch->proxy);
    return call(torch->get_dispatch_mode, key.get()).get() != Py_None;
}

}  // namespace

void import_torch() {
    static const Torch instance;
    torch = &instance;
}

bool is_recording() {
    return is_true(call(torch->is_jit_tracing)) || is_true(call(torch->in_functorch)) ||
           to_integer(attribute(torch->forward_ad, torch->current_level).get()) >= 0 ||
           is_in_make_fx();
}

bool is_plain(PyObject* object, const char* role) {
    auto* type = reinterpret_cast<PyObject*>(Py_TYPE(object));
    if (type != torch->tensor_type && type != torch->parameter_type) {
        if (PyObject_IsInstance(object, torch->tensor_type) == 1) return false;
        raise(PyExc_TypeError, std::string(role) + " must be a tensor, not " + to_text(type));
    }
    if (attribute(object, torch->layout).get() != torch->strided) {
        raise(PyExc_TypeError, std::string(role) + " has layout " + describe(object, "layout") +
                                   "; vrank takes dense tensors");
    }
    const bool needs_grad =
        is_true(attribute(object, torch->requires_grad)) && is_true(call(torch->is_grad_enabled));
    return !needs_grad && !is_true(call_method(object, torch->is_neg));
}

TensorView view_of(PyObject* tensor, const char* role) {
    return {.object = tensor,
            .data = data_of(tensor),
            .dtype = dtype_of(tensor, role),
            .device_index = device_index_of(tensor, role),
            .layout = {to_integers(attribute(tensor, torch->shape)),
                       to_integers(call_method(tensor, torch->stride))}};
}

Object new_empty(PyObject* like, const std::vector<int64_t>& shape) {
    Object sizes = own(PyTuple_New(std::ssize(shape)));
    for (Py_ssize_t i = 0; i < std::ssize(shape); ++i) {
        PyTuple_SetItem(sizes.get(), i, own(PyLong_FromLongLong(shape[i])).release());
    }
    if (shape.empty()) return call_method(like, torch->new_empty, sizes.get());
    // PyTorch parses separate sizes in about half the time of a tuple.
    return own(PyObject_CallObject(attribute(like, torch->new_empty).get(), sizes.get()));
}

void* data_of(PyObject* tensor) {
    return PyLong_AsVoidPtr(call_method(tensor, torch->data_ptr).get());
}

Object as_weights(const TensorView& view, DType ranks_dtype) {
    const DType wanted = ranks_dtype == DType::f64 ? DType::f64 : DType::f32;
    if (view.dtype != wanted) {
        return call_method(view.object, torch->to, torch->dtypes[static_cast<int>(wanted)]);
    }
    if (view.layout.strides[0] != 1) return call_method(view.object, torch->contiguous);
    return own(Py_NewRef(view.object));
}

std::string describe(PyObject* tensor, const char* attribute_name) {
    return to_text(own(PyObject_GetAttrString(tensor, attribute_name)).get());
}

void mark_modified(PyObject* tensor) {
    call(torch->increment_version, tensor);
}

int cpu_threads() {
    return static_cast<int>(to_integer(call(torch->get_num_threads).get()));
}

CUstream_st* current_stream(int device_index) {
    const Object index = own(PyLong_FromLong(device_index));
    const Object stream = call_method(torch->internals, torch->current_stream, index.get());
    return static_cast<CUstream_st*>(PyLong_AsVoidPtr(stream.get()));
}

}  // namespace vrank::binding
