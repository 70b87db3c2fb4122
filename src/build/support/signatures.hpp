// Precompiled for a main.cpp that only declares and binds functions, as most do.

#include "warpjudge/binding.hpp"

namespace torch {
using namespace at;
}

#pragma warpjudge instantiate
