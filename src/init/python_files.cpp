#include "init/python_files.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/json.hpp"

namespace warpjudge {
namespace {

constexpr const char* problem_template =
    R"py("""The reference for {name}, and the inputs that it is judged on."""

{imports}from pathlib import Path

import torch

{loading}{sizes}

class Model({base}):
{body}

{get_inputs}

{get_init_inputs})py";

constexpr const char* candidate_template =
    R"py("""Builds the kernel for {name}. Edit the file that KERNEL names."""

{imports}from pathlib import Path

import torch
from torch.utils.cpp_extension import load_inline

{loading}KERNEL = (Path(__file__).parent / {file}).resolve()

GLUE = r"""
{glue}"""

SOURCE = f'#include <torch/extension.h>\n#include "{{KERNEL}}"\n{{GLUE}}'
EXTENSION = load_inline("kernel", {sources}=["-O3"])


class ModelNew({base}):
{constructor}    def forward(self, {parameters}):
        return EXTENSION.{entry}({arguments})
)py";

/// A Python string that leads from `folder` to the file.
std::string quoted_from(const fs::path& folder, const fs::path& file) {
    return dump(Json(fs::proximate(fs::absolute(file), fs::absolute(folder)).string()));
}

std::string imports_for(const Reference& reference) {
    return reference.package ? "import importlib\nimport sys\n" : "import runpy\nimport sys\n";
}

/// Lines that put the names of the user's file into `REFERENCE`.
std::string load_reference(const Reference& reference, const fs::path& folder) {
    return fmt::format(
        "PLACE = (Path(__file__).parent / {}).resolve()\n"
        "sys.path.insert(0, str(PLACE.parent))\nREFERENCE = {}\n",
        quoted_from(folder, reference.package.value_or(reference.file)),
        reference.package ? "vars(importlib.import_module(" + dump(Json(reference.module)) + "))"
                          : "runpy.run_path(str(PLACE))");
}

std::string from_file(const std::string& name) {
    return "REFERENCE[\"" + name + "\"]";
}

std::string base_class(const Reference& reference) {
    return reference.is_class ? from_file(reference.name) : "torch.nn.Module";
}

std::string casting_constructor(const Reference& reference) {
    if (reference.module_dtype.empty()) return "";
    return "    def __init__(self, *arguments, **named):\n"
           "        super().__init__(*arguments, **named)\n"
           "        self.to(torch." +
           reference.module_dtype + ")\n";
}

/// As `forward` declares them, or else as it passes them on.
std::string list_inputs(const Reference& reference, bool declares) {
    if (reference.inputs_from_file) return "*inputs, **named";
    std::vector<std::string> items;
    bool has_star = false;
    for (const Input& input : reference.inputs) {
        if (declares && input.by_keyword && !std::exchange(has_star, true)) items.emplace_back("*");
        items.push_back(input.by_keyword && !declares ? input.name + "=" + input.name : input.name);
    }
    return fmt::to_string(fmt::join(items, ", "));
}

std::string model_body(const Reference& reference) {
    if (reference.is_class)
        return reference.module_dtype.empty() ? "    pass\n" : casting_constructor(reference);
    return fmt::format("    def forward(self, {}):\n        return {}({})\n",
                       list_inputs(reference, true), from_file(reference.name),
                       list_inputs(reference, false));
}

/// A function that returns them as a list, or as a dict if some go by keyword.
std::string returning(const char* function, const std::vector<Input>& arguments) {
    const bool is_dict = std::ranges::any_of(arguments, &Input::by_keyword);
    std::string lines;
    for (size_t place = 0; const Input& input : arguments) {
        lines +=
            input.by_keyword
                ? fmt::format("        \"{}\": {},\n", input.name, input.expression)
                : fmt::format("        {}{},  # {}\n", is_dict ? fmt::format("{}: ", place++) : "",
                              input.expression, input.name);
    }
    if (!lines.empty()) lines = "\n" + lines + "    ";
    return fmt::format("def {}():\n    return {}\n", function,
                       is_dict ? "{" + lines + "}" : "[" + lines + "]");
}

std::string borrowing(const std::string& function) {
    return function + " = " + from_file(function) + "\n";
}

std::string kernel_arguments(const Reference& reference, const EntryPoint& entry) {
    std::vector<std::string> items;
    if (reference.inputs_from_file) items = {"*inputs", "*named.values()"};
    for (const Input& input : entry.arguments) {
        if (!reference.inputs_from_file || input.expression.starts_with("self."))
            items.push_back(input.expression);
    }
    return fmt::to_string(fmt::join(items, ", "));
}

}  // namespace

std::string problem_text(const Reference& reference, const std::string& sizes,
                         const fs::path& folder) {
    std::string get_inputs = reference.inputs_from_file ? borrowing("get_inputs")
                                                        : returning("get_inputs", reference.inputs);
    if (reference.workloads_from_file) get_inputs += borrowing("get_workloads");
    return fmt::format(
        problem_template, fmt::arg("name", reference.name),
        fmt::arg("imports", imports_for(reference)),
        fmt::arg("loading", load_reference(reference, folder)),
        fmt::arg("sizes", sizes.empty() ? "" : sizes + "\n"),
        fmt::arg("base", base_class(reference)), fmt::arg("body", model_body(reference)),
        fmt::arg("get_inputs", get_inputs),
        fmt::arg("get_init_inputs", reference.constructor_from_file
                                        ? borrowing("get_init_inputs")
                                        : returning("get_init_inputs", reference.constructor)));
}

std::string candidate_text(const Reference& reference, const EntryPoint& entry,
                           const fs::path& kernel, const fs::path& folder) {
    // A module's candidate inherits the constructor, so that both have the same parameters.
    const std::string constructor = casting_constructor(reference);
    return fmt::format(
        candidate_template, fmt::arg("name", reference.name),
        fmt::arg("imports", reference.is_class ? imports_for(reference) : ""),
        fmt::arg("loading", reference.is_class ? load_reference(reference, folder) + "\n" : ""),
        fmt::arg("file", quoted_from(folder, kernel)), fmt::arg("glue", entry.glue),
        fmt::arg("sources", kernel.extension() == ".cu" ? "\"\", SOURCE, extra_cuda_cflags"
                                                        : "SOURCE, extra_cflags"),
        fmt::arg("base", base_class(reference)),
        fmt::arg("constructor", constructor.empty() ? "" : constructor + "\n"),
        fmt::arg("parameters", list_inputs(reference, true)), fmt::arg("entry", entry.name),
        fmt::arg("arguments", kernel_arguments(reference, entry)));
}

}  // namespace warpjudge
