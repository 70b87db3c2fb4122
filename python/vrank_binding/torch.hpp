// PyTorch, reached through DLPack and Python objects, so that the module is tied to no version of
// its C++ interface. Small calls spend most of their time here, so each step is the cheapest known.
#pragma once

#include "python.hpp"
#include "vrank/vrank.hpp"

namespace vrank::binding {

constexpr int cpu_index = -1;

struct TensorView {
    PyObject* object;  // Borrowed.
    void* data;
    DType dtype;
    int device_index;  // Of a CUDA device, or cpu_index.
    Layout layout;
};

// Call once, before anything below.
void import_torch();

// Whether something is recording PyTorch's operators, and would miss a direct call.
bool is_recording();

// Whether a tensor is nothing more than its memory: no subclass, gradient or lazy negation.
// Throws if `object` is no tensor; `role` names it in messages.
bool is_plain(PyObject* object, const char* role);

// Throws unless the tensor is dense, and has a dtype and device that vrank takes.
TensorView view_of(PyObject* tensor, const char* role);

// A copy of the weights in a form that the library takes, or nothing if they already are.
Object convert_weights(const TensorView& weights, DType ranks_dtype);

std::string describe(PyObject* tensor, const char* attribute_name);

// Tells autograd that a tensor was overwritten.
void mark_modified(PyObject* tensor);

struct NewTensor {
    Object object;
    void* data;
};

// Makes a device current while it lives, and gives out what PyTorch has there.
class DeviceScope {
  public:
    explicit DeviceScope(int index);
    ~DeviceScope();
    DeviceScope(const DeviceScope&) = delete;
    DeviceScope& operator=(const DeviceScope&) = delete;

    // An uninitialised row-major tensor.
    NewTensor allocate(DType dtype, const std::vector<int64_t>& shape) const;

    // PyTorch's thread count, or its current stream and its allocator.
    Device device();

  private:
    int index_;
    Object previous_;  // The index to return to, if it differs.
    Object scratch_;
};

}  // namespace vrank::binding
