#pragma once

#include "build/split/tokens.hpp"
#include "init/reference.hpp"

namespace warpjudge {

/// A function of an engineer's kernel file.
struct Callee {
    std::string name;
    Tokens parameters;
};

/// The C++ of `launch_from_python`, which takes `Reference::for_kernel()`, makes a tensor for each
/// of the callee's outputs, and calls it. Throws CannotInit.
std::string guess_launcher(const Callee& callee, bool is_kernel, const Reference& reference);

/// What to pass to a function that Python calls itself. All of `for_kernel()` if that is unclear.
std::vector<Input> choose_arguments(const Callee& callee, const Reference& reference);

/// "torch::Tensor x, double scale".
std::string cxx_parameters(const Reference& reference);

/// The first of floating point, or else the first. Throws CannotInit if there is no tensor.
Input main_tensor(const Reference& reference);

}  // namespace warpjudge
