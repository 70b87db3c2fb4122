// The library's overlap rules, for results that PyTorch copies into place after the reduction.
#pragma once

#include "python.hpp"

namespace vrank::binding {

// Each takes lists of tensors, and raises ValueError. Tensors that are being traced have no
// addresses, and pass.
void refuse_overlapping_ranks(PyObject* ranks);
void refuse_overlapping_out(PyObject* out, PyObject* inputs);

}  // namespace vrank::binding
