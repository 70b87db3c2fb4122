#include "torch.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <memory>

#include "dlpack.hpp"

namespace vrank::binding {
namespace {

PyObject* intern(const char* name) {
    return own(PyUnicode_InternFromString(name)).release();
}

// From this size on glibc maps each allocation anew, and faulting it in page by page takes several
// times as long as the reduction.
void prefer_huge_pages(void* data, size_t bytes) {
    constexpr size_t always_mapped_bytes = size_t{32} << 20;
    constexpr size_t huge_page_bytes = size_t{2} << 20;
    if (bytes >= always_mapped_bytes && std::align(huge_page_bytes, 1, data, bytes) != nullptr)
        madvise(data, bytes / huge_page_bytes * huge_page_bytes, MADV_HUGEPAGE);
}

// Follows a dotted path from the torch module.
PyObject* find(const std::string& path) {
    Object object = own(PyImport_ImportModule("torch"));
    for (size_t start = 0; start < path.size();) {
        const size_t end = std::min(path.find('.', start), path.size());
        object = own(PyObject_GetAttrString(object.get(), path.substr(start, end - start).c_str()));
        start = end + 1;
    }
    return object.release();
}

const dlpack::Exchange* find_exchange() {
    const Object capsule(find("Tensor.__dlpack_c_exchange_api__"));
    const auto* exchange = static_cast<const dlpack::Exchange*>(
        PyCapsule_GetPointer(capsule.get(), "dlpack_exchange_api"));
    if (exchange == nullptr) throw PythonError{};
    if (exchange->major_version != 1) raise(PyExc_ImportError, "vrank needs DLPack version 1");
    return exchange;
}

// Looked up once, and kept for the life of the process.
struct Torch {
    const dlpack::Exchange* exchange = find_exchange();
    PyObject* tensor_type = find("Tensor");
    PyObject* parameter_type = find("nn.Parameter");
    // In the order of DType.
    std::array<PyObject*, 4> dtypes = {find("float16"), find("bfloat16"), find("float32"),
                                       find("float64")};
    PyObject* get_num_threads = find("get_num_threads");
    PyObject* is_grad_enabled = find("is_grad_enabled");
    PyObject* increment_version = find("autograd.graph.increment_version");
    PyObject* forward_ad = find("autograd.forward_ad");
    PyObject* is_jit_tracing = find("_C._is_tracing");
    PyObject* in_functorch = find("_C._are_functorch_transforms_active");
    PyObject* count_dispatch_modes = find("_C._len_torch_dispatch_stack");
    PyObject* get_dispatch_mode = find("_C._get_dispatch_mode");
    PyObject* proxy_mode_key = find("_C._TorchDispatchModeKey.PROXY");
    PyObject* enter_device = find("cuda._exchange_device");
    PyObject* leave_device = find("cuda._maybe_exchange_device");
    // What torch.compile's generated code allocates with. They skip the dispatcher.
    PyObject* empty_on_cpu = find("_C._dynamo.guards._empty_strided_cpu");
    PyObject* empty_on_cuda = find("_C._dynamo.guards._empty_strided_cuda");

    PyObject* contiguous = intern("contiguous");
    PyObject* current_level = intern("_current_level");
    PyObject* is_neg = intern("is_neg");
    PyObject* requires_grad = intern("requires_grad");
    PyObject* to = intern("to");
};

const Torch* torch = nullptr;

bool is_true(const Object& value) {
    return value.get() == Py_True;
}

PyObject* torch_dtype(DType dtype) {
    return torch->dtypes[static_cast<size_t>(dtype)];
}

[[noreturn]] void raise_bad_device(PyObject* tensor, const char* role) {
    raise(PyExc_ValueError, std::string(role) + " is on device " + describe(tensor, "device") +
                                "; vrank runs on cpu and cuda");
}

// Its arrays belong to the tensor.
dlpack::Tensor export_tensor(PyObject* tensor, const char* role) {
    dlpack::Tensor exported{};
    if (torch->exchange->describe(tensor, &exported) == 0) return exported;
    PyErr_Clear();  // PyTorch's message speaks of DLPack, which the caller never asked for.
    if (describe(tensor, "device") == "meta") raise_bad_device(tensor, role);
    raise(PyExc_TypeError, std::string(role) + " is not a dense tensor of floating-point numbers");
}

DType dtype_of(const dlpack::Tensor& exported, PyObject* tensor, const char* role) {
    if (exported.type_code == dlpack::brain_float) return DType::bf16;
    for (const DType dtype : {DType::f32, DType::f16, DType::f64}) {
        if (exported.type_code == dlpack::ieee_float &&
            exported.type_bits == 8 * element_bytes(dtype)) {
            return dtype;
        }
    }
    raise(PyExc_TypeError, std::string(role) + " has dtype " + describe(tensor, "dtype") +
                               "; vrank takes float16, bfloat16, float32 and float64");
}

void* first_element(const dlpack::Tensor& exported) {
    return static_cast<char*>(exported.data) + exported.byte_offset;
}

bool is_in_make_fx() {
    return to_integer(call(torch->count_dispatch_modes).get()) > 0 &&
           call(torch->get_dispatch_mode, torch->proxy_mode_key).get() != Py_None;
}

}  // namespace

void import_torch() {
    static const Torch instance;
    torch = &instance;
}

bool is_recording() {
    // The tensors of torch.func look plain, but have no memory.
    return is_true(call(torch->in_functorch)) || is_true(call(torch->is_jit_tracing)) ||
           to_integer(attribute(torch->forward_ad, torch->current_level).get()) >= 0 ||
           is_in_make_fx();
}

bool is_plain(PyObject* object, const char* role) {
    auto* type = reinterpret_cast<PyObject*>(Py_TYPE(object));
    if (type != torch->tensor_type && type != torch->parameter_type) {
        if (PyObject_IsInstance(object, torch->tensor_type) == 1) return false;
        raise(PyExc_TypeError, std::string(role) + " must be a tensor, not " + to_text(type));
    }
    const bool needs_grad =
        is_true(attribute(object, torch->requires_grad)) && is_true(call(torch->is_grad_enabled));
    return !needs_grad && !is_true(call_method(object, torch->is_neg));
}

TensorView view_of(PyObject* tensor, const char* role) {
    const dlpack::Tensor exported = export_tensor(tensor, role);
    const bool is_cpu = exported.device_type == dlpack::cpu;
    if (!is_cpu && exported.device_type != dlpack::cuda) raise_bad_device(tensor, role);
    return {.object = tensor,
            .data = first_element(exported),
            .dtype = dtype_of(exported, tensor, role),
            .device_index = is_cpu ? cpu_index : exported.device_index,
            .layout = {{exported.shape, exported.shape + exported.dims},
                       {exported.strides, exported.strides + exported.dims}}};
}

Object convert_weights(const TensorView& weights, DType ranks_dtype) {
    const DType wide = ranks_dtype == DType::f64 ? DType::f64 : DType::f32;
    if (weights.dtype != ranks_dtype && weights.dtype != wide) {
        return call_method(weights.object, torch->to, torch_dtype(wide));
    }
    if (weights.layout.strides[0] != 1) return call_method(weights.object, torch->contiguous);
    return nullptr;
}

std::string describe(PyObject* tensor, const char* attribute_name) {
    return to_text(own(PyObject_GetAttrString(tensor, attribute_name)).get());
}

void mark_modified(PyObject* tensor) {
    call(torch->increment_version, tensor);
}

DeviceScope::DeviceScope(int index) : index_(index) {
    if (index == cpu_index) return;
    Object previous = call(torch->enter_device, own(PyLong_FromLong(index)).get());
    if (to_integer(previous.get()) != index) previous_ = std::move(previous);
}

DeviceScope::~DeviceScope() {
    if (previous_ == nullptr) return;
    // An exception may be on its way out, and Python must not be called while it is set.
    PyObject *type = nullptr, *value = nullptr, *traceback = nullptr;
    PyErr_Fetch(&type, &value, &traceback);
    Py_XDECREF(PyObject_CallFunctionObjArgs(torch->leave_device, previous_.get(), nullptr));
    PyErr_Restore(type, value, traceback);
}

NewTensor DeviceScope::allocate(DType dtype, const std::vector<int64_t>& shape) const {
    std::vector<int64_t> strides(shape.size(), 1);
    for (size_t axis = shape.size(); axis > 1; --axis) {
        strides[axis - 2] = strides[axis - 1] * std::max<int64_t>(shape[axis - 1], 1);
    }
    Object tensor = call(index_ == cpu_index ? torch->empty_on_cpu : torch->empty_on_cuda,
                         to_tuple(shape).get(), to_tuple(strides).get(), torch_dtype(dtype));
    void* data = first_element(export_tensor(tensor.get(), "the result"));
    if (index_ == cpu_index && !shape.empty())
        prefer_huge_pages(data, shape[0] * strides[0] * element_bytes(dtype));
    return {std::move(tensor), data};
}

Device DeviceScope::device() {
    if (index_ == cpu_index) {
        return Cpu{static_cast<int>(to_integer(call(torch->get_num_threads).get()))};
    }
    void* stream = nullptr;
    if (torch->exchange->current_stream(dlpack::cuda, index_, &stream) != 0) throw PythonError{};
    // PyTorch reuses freed memory in stream order, so the scratch may go before the kernel has run.
    const auto allocate_scratch = [this](size_t bytes) {
        const WithGil locked;
        NewTensor scratch = allocate(DType::f32, {static_cast<int64_t>((bytes + 3) / 4)});
        scratch_ = std::move(scratch.object);
        return scratch.data;
    };
    return Cuda{static_cast<CUstream_st*>(stream), allocate_scratch};
}

}  // namespace vrank::binding
