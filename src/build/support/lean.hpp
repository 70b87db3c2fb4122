// Precompiled for the light rung: PyTorch without its C++ frontend and pybind11.

#include <torch/types.h>

#include "warpjudge/binding.hpp"

#pragma warpjudge instantiate
