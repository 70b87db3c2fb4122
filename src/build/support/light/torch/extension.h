#pragma once

// Stands in for <torch/extension.h> on the light rung, after lean.hpp.

namespace torch {

template <class Function>
warpjudge::Callable wrap_pybind_function(Function&& function) {
    return warpjudge::erase_type(function, true);
}

}  // namespace torch

#define WARPJUDGE_ENTRY_POINT(name) PyInit_##name

#define PYBIND11_MODULE(name, variable)                                                     \
    extern "C" __attribute__((visibility("default"))) void* WARPJUDGE_ENTRY_POINT(name)() { \
        return warpjudge::initialize_module();                                              \
    }                                                                                       \
    void warpjudge::define_module(warpjudge::Module&(variable))
