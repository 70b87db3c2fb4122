#include "init/entry_point.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "build/split/declarations.hpp"

namespace warpjudge {
namespace {

/// From the most useful down.
enum class Way : uint8_t { bound, on_tensors, with_output_argument, kernel };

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
        } else if (mentions(found.head, "__global__") && !found.is_template()) {
            options[Way::kernel].push_back(option);
        } else if (mentions(found.head, "__device__") || found.is_template() ||
                   option.name == "main") {
            continue;
        } else if (mentions({found.head.data(), found.parameters.data()}, "Tensor")) {
            options[Way::on_tensors].push_back(option);
        } else if (mentions(found.parameters, "*") || mentions(found.parameters, "Tensor")) {
            options[Way::with_output_argument].push_back(option);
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
                                  " that takes tensors or pointers and is no template."
                            : "The kernel file has no kernel, and no function that returns tensors "
                              "or takes pointers.");
}

bool takes_tensor(Tokens parameter) {
    return mentions(parameter, "*") || mentions(parameter, "Tensor");
}

/// Which parameter gets the result: the only tensor that is not const, or else the last one.
const Token* result_parameter(const std::vector<Tokens>& parameters) {
    std::vector<Tokens> all;
    std::copy_if(parameters.begin(), parameters.end(), std::back_inserter(all), takes_tensor);
    std::vector<Tokens> writable = all;
    std::erase_if(writable, [](Tokens parameter) { return mentions(parameter, "const"); });
    return writable.size() == 1 ? writable[0].data() : all.empty() ? nullptr : all.back().data();
}

std::string pass_tensor(Tokens parameter, const std::string& tensor) {
    const auto star = std::find(parameter.begin(), parameter.end(), "*");
    if (star == parameter.end()) return tensor;
    return fmt::format("static_cast<{}>({}.data_ptr())", spell({parameter.begin(), star + 1}),
                       tensor);
}

/// Input tensors go in order, and numbers by name. Any other numbers are sizes.
std::vector<std::string> guess_arguments(const std::vector<Tokens>& parameters,
                                         const Reference& reference) {
    std::vector<std::string> tensors;
    Words numbers;
    for (const Input& input : reference.inputs) {
        if (input.is_tensor()) tensors.push_back(input.name);
        if (!input.is_tensor()) numbers.insert(input.name);
    }
    std::vector<std::string> arguments;
    std::vector<size_t> sizes;
    size_t passed = 0;
    for (const Tokens parameter : parameters) {
        if (takes_tensor(parameter)) {
            const bool is_input =
                parameter.data() != result_parameter(parameters) && passed < tensors.size();
            arguments.push_back(
                pass_tensor(parameter, is_input ? tensors[passed++] : "kernel_result"));
        } else if (mentions(parameter, "cudaStream_t")) {
            arguments.emplace_back("nullptr");
        } else {
            arguments.push_back(name_of_parameter(parameter));
            if (!numbers.contains(arguments.back())) sizes.push_back(arguments.size() - 1);
        }
    }
    for (size_t i = 0; i < sizes.size(); ++i) {
        const char* size = sizes.size() == 1 ? ".numel()" : i == 0 ? ".size(0)" : ".size(-1)";
        arguments[sizes[i]] = first_tensor(reference).name + size;
    }
    return arguments;
}

std::string guess_launcher(const Option& callee, bool is_kernel, const Reference& reference) {
    return fmt::format(
        "// A guess. Correct the result's shape, the arguments{}.\n"
        "torch::Tensor launch_from_python({}) {{\n"
        "    torch::Tensor kernel_result = torch::empty_like({});\n"
        "    {}{}(\n        {});\n"
        "    return kernel_result;\n}}\n\n",
        is_kernel ? " and the launch shape" : "", cxx_parameters(reference),
        first_tensor(reference).name, callee.name,
        is_kernel ? "<<<(kernel_result.numel() + 255) / 256, 256>>>" : "",
        fmt::join(guess_arguments(split_parameters(callee.parameters), reference), ",\n        "));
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
    parameters.reserve(reference.inputs.size());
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
