// One call from Python: its arguments checked against each other, then run.
#pragma once

#include "torch.hpp"

namespace vrank::binding {

// All are borrowed, and the optional ones may be None.
struct Arguments {
    Op op;
    PyObject* ranks;  // A tensor, or a list or tuple of them.
    PyObject* dim;
    PyObject* weights;
    PyObject* out;
    bool in_place;
    bool is_dispatched;  // The caller is the registered operator, so PyTorch has had its say.
};

// Returns the result, or NotImplemented if the call must go through PyTorch's dispatcher.
Object run(const Arguments& arguments);

}  // namespace vrank::binding
