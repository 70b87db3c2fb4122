#pragma once

#include "base/json.hpp"
#include "init/reference.hpp"

namespace warpjudge {

/// As python/warpjudge/_signature.py describes it.
struct Parameter {
    std::string name;
    std::string kind = "tensor";              ///< or "int", "float", "bool" or "str"
    std::optional<std::string> example = {};  ///< its default, if that is a number
    bool has_default = false;
    bool is_keyword_only = false;
};
WARPJUDGE_JSON(Parameter, name, kind, example, has_default, is_keyword_only)

struct Signature {
    std::string name;
    std::string option;  ///< the one that gives its arguments
    std::vector<Parameter> parameters;
    bool takes_other_names = false;
};

/// The text that each parameter was given, in the signature's order. Each of `texts` is VALUE or
/// NAME=VALUE. Throws CannotInit.
std::vector<std::pair<Parameter, std::optional<std::string>>> assign_arguments(
    const Signature& signature, const std::vector<std::string>& texts);

/// Reads a number, a word, a list of numbers, or a shape like `4x16` or `64:int64:1000`. Throws
/// CannotInit, which names `option`.
Input read_argument(const Parameter& parameter, const std::string& text, const std::string& option);

}  // namespace warpjudge
