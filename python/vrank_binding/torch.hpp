// PyTorch, reached through its Python objects. That costs under a microsecond a tensor, and ties
// the module to no version of PyTorch's C++ interface.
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

TensorView view_of(PyObject* tensor, const char* role);

// An uninitialised row-major tensor with the dtype and device of `like`.
Object new_empty(PyObject* like, const std::vector<int64_t>& shape);
void* data_of(PyObject* tensor);
// A vector as the library wants it: dense, and in the type that accumulates.
Object as_weights(const TensorView& view, DType ranks_dtype);
std::string describe(PyObject* tensor, const char* attribute_name);

// Tells autograd that a tensor was overwritten.
void mark_modified(PyObject* tensor);

int cpu_threads();
CUstream_st* current_stream(int device_index);

}  // namespace vrank::binding
