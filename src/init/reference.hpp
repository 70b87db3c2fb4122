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

/// An argument of the reference or of its constructor, or a member of a module.
struct Input {
    std::string name;
    /// "torch::Tensor", "int64_t", "double", "bool" or "std::string"; empty if no kernel takes it.
    std::string cxx_type = {};
    std::string expression = {};  ///< in Python; a tensor with a shape gets it from `name_sizes`
    std::vector<int64_t> shape = {};
    std::string dtype = "float32";
    std::optional<int64_t> limit = {};  ///< whole numbers are drawn from 0 to just below it
    bool by_keyword = false;
    bool is_default = false;  ///< the signature gave its value

    bool is_tensor() const { return cxx_type == "torch::Tensor"; }
    bool is_floating() const { return is_tensor() && dtype.find("float") != std::string::npos; }
};

/// An engineer's PyTorch function or module class.
struct Reference {
    fs::path file;
    std::string name;
    bool is_class = false;
    std::optional<fs::path> package = {};  ///< its outermost folder, if the file imports from it
    std::string module = {};               ///< the file's name within that, such as "net.norm"
    std::vector<Input> inputs = {};
    std::vector<Input> constructor = {};
    std::vector<Input> members = {};  ///< the module's tensors and numbers, as "self.weight"
    std::string module_dtype = {};    ///< what the module is cast to, if anything
    size_t results = 0;               ///< how many it returns; 0 if that is not known
    bool inputs_from_file = false;    ///< it has a `get_inputs` of its own
    bool constructor_from_file = false;
    bool workloads_from_file = false;
    bool inputs_guessed = false;

    /// The inputs and members that C++ can take.
    std::vector<Input> for_kernel() const;
};

/// `place` is FILE.py:NAME, and the others are the texts of `--input` and `--init`. Throws
/// CannotInit.
Reference read_reference(const std::string& place, const std::vector<std::string>& inputs,
                         const std::vector<std::string>& constructor);

}  // namespace warpjudge
