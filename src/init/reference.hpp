#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/files.hpp"

namespace warpjudge {

/// What `init` was given cannot be used. The message says why.
struct CannotInit : std::runtime_error {
    using std::runtime_error::runtime_error;
};

struct Input {
    std::string name;
    std::string cxx_type;    ///< "torch::Tensor", "int64_t", "double" or "bool"
    std::string expression;  ///< in Python, for `get_inputs`

    bool is_tensor() const { return cxx_type == "torch::Tensor"; }
};

/// An engineer's PyTorch function.
struct Reference {
    fs::path file;
    std::string function;
    std::vector<Input> inputs;
    bool inputs_from_file = false;  ///< it has a `get_inputs` of its own
    bool inputs_guessed = false;
};

/// `place` is FILE.py:FUNCTION. Each of `inputs` is a number, `True`, `False`, or a shape like
/// `4x16` or `1024:int64`. Throws CannotInit.
Reference read_reference(const std::string& place, const std::vector<std::string>& inputs);

}  // namespace warpjudge
