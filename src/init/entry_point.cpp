#include "init/entry_point.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "build/split/declarations.hpp"

namespace warpjudge {
namespace {

/// From the most useful down.
enum class Way : uint8_t { bound, on_tensors, on_pointers, kernel };

struct Option {
    std::string name;
    Tokens parameters;
};

std::map<Way, std::vector<Option>> options_in(const Lexed& source) {
    std::map<Way, std::vector<Option>> options;
    for (const Declaration& found : outline_of(source.code).declarations) {
        if (found.body.empty() || found.names.empty() || !found.global) continue;
        const Option option{std::string(found.names.back()), found.parameters};
        if (option.name == "PYBIND11_MODULE") {
            for (size_t i = 2; i < found.body.size(); ++i) {
                if (found.body[i - 2] != "def" || found.body[i].text.size() < 3) continue;
                const std::string_view quoted = found.body[i].text;
                options[Way::bound].push_back(
                    {std::string(quoted.substr(1, quoted.size() - 2)), {}});
            }
        } else if (mentions(found.head, "__global__")) {
            options[Way::kernel].push_back(option);
        } else if (mentions(found.head, "__device__") || found.is_template() ||
                   option.name == "main") {
            continue;
        } else if (mentions({found.head.data(), found.parameters.data()}, "Tensor")) {
            options[Way::on_tensors].push_back(option);
        } else if (mentions(found.parameters, "*")) {
            options[Way::on_pointers].push_back(option);
        }
    }
    return options;
}

std::pair<Way, Option> choose_option(const Lexed& source, const Reference& reference,
                                     const std::optional<std::string>& wanted) {
    for (const auto& [way, options] : options_in(source)) {
        std::vector<std::string> names;
        for (const Option& option : options) {
            if (option.name == wanted.value_or(reference.function)) return {way, option};
            names.push_back(option.name);
        }
        if (wanted) continue;
        if (options.size() == 1) return {way, options.front()};
        throw CannotInit(
            fmt::format("The kernel file has {}. Pick one with --entry.", fmt::join(names, ", ")));
    }
    throw CannotInit(wanted ? "The kernel file has no function " + *wanted +
                                  " that returns tensors or takes pointers."
                            : "The kernel file has no kernel, and no function that returns tensors "
                              "or takes pointers.");
}

/// Inputs go to the pointers in order, and the output to the next. Numbers go by name, and any
/// others are sizes.
std::vector<std::string> guess_arguments(Tokens parameters, const Reference& reference) {
    std::vector<std::string> tensors;
    Words numbers;
    for (const Input& input : reference.inputs) {
        if (input.is_tensor()) tensors.push_back(input.name);
        if (!input.is_tensor()) numbers.insert(input.name);
    }
    std::vector<std::string> arguments;
    std::vector<size_t> sizes;
    size_t pointers = 0;
    for (const Tokens parameter : split_parameters(parameters)) {
        const std::string name = name_of_parameter(parameter);
        const auto star = std::find(parameter.begin(), parameter.end(), "*");
        if (star != parameter.end()) {
            const std::string tensor = pointers < tensors.size() ? tensors[pointers] : "result";
            arguments.push_back(fmt::format("static_cast<{}>({}.data_ptr())",
                                            spell({parameter.begin(), star + 1}), tensor));
            ++pointers;
        } else if (mentions(parameter, "cudaStream_t")) {
            arguments.emplace_back("nullptr");
        } else {
            if (!numbers.contains(name)) sizes.push_back(arguments.size());
            arguments.push_back(name);
        }
    }
    for (size_t i = 0; i < sizes.size(); ++i) {
        arguments[sizes[i]] = first_tensor(reference).name +
                              (sizes.size() == 1 ? ".numel()" : fmt::format(".size({})", i));
    }
    return arguments;
}

std::string guess_launcher(const Option& callee, bool is_kernel, const Reference& reference) {
    return fmt::format(
        "// A guess. Correct the result's shape, the arguments{}.\n"
        "torch::Tensor launch_from_python({}) {{\n"
        "    torch::Tensor result = torch::empty_like({});\n"
        "    {}{}(\n        {});\n"
        "    return result;\n}}\n\n",
        is_kernel ? " and the launch shape" : "", cxx_parameters(reference),
        first_tensor(reference).name, callee.name,
        is_kernel ? "<<<(result.numel() + 255) / 256, 256>>>" : "",
        fmt::join(guess_arguments(callee.parameters, reference), ",\n        "));
}

}  // namespace

EntryPoint find_entry_point(const std::string& source, const Reference& reference,
                            const std::optional<std::string>& wanted) {
    const Lexed lexed(source);
    const auto [way, option] = choose_option(lexed, reference, wanted);
    if (way == Way::bound) return {option.name, "", false};
    if (mentions(lexed.code, "PYBIND11_MODULE"))
        throw CannotInit("The kernel file's module does not define " + option.name + ".");
    const bool guessed = way != Way::on_tensors;
    return {"run",
            fmt::format("{}PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {{\n"
                        "    m.def(\"run\", torch::wrap_pybind_function({}));\n}}\n",
                        guessed ? guess_launcher(option, way == Way::kernel, reference) : "",
                        guessed ? "launch_from_python" : option.name),
            guessed};
}

std::string cxx_parameters(const Reference& reference) {
    std::vector<std::string> parameters;
    for (const Input& input : reference.inputs)
        parameters.push_back(input.cxx_type + " " + input.name);
    return fmt::to_string(fmt::join(parameters, ", "));
}

const Input& first_tensor(const Reference& reference) {
    const auto found = std::find_if(reference.inputs.begin(), reference.inputs.end(),
                                    std::mem_fn(&Input::is_tensor));
    if (found == reference.inputs.end()) throw CannotInit(reference.function + " takes no tensor.");
    return *found;
}

}  // namespace warpjudge
