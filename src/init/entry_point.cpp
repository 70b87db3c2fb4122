#include "init/entry_point.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "build/split/declarations.hpp"
#include "init/launcher.hpp"

namespace warpjudge {
namespace {

/// From the most useful down.
enum class Way : uint8_t { bound, on_tensors, with_output_argument, kernel };

std::map<Way, std::vector<Callee>> options_in(const Lexed& source) {
    std::map<Way, std::vector<Callee>> options;
    for (const Declaration& found : outline_of(source.code).declarations) {
        if (found.body.empty() || found.names.empty() || !found.global) continue;
        const Callee option{std::string(found.names.back()), found.parameters};
        if (option.name == "PYBIND11_MODULE") {
            for (size_t i = 2; i < found.body.size(); ++i) {
                if (found.body[i - 2] != "def" || found.body[i].text.size() < 3) continue;
                const std::string_view quoted = found.body[i].text;
                // What follows the name stands in for the parameters, but a lambda is not read.
                const size_t end = std::max(i, closing_bracket(found.body, i - 1));
                const Tokens rest = found.body.subspan(i, end - i);
                options[Way::bound].push_back({std::string(quoted.substr(1, quoted.size() - 2)),
                                               mentions(rest, "[") ? Tokens() : rest});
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

std::pair<Way, Callee> choose_option(const Lexed& source, const Reference& reference,
                                     const std::optional<std::string>& wanted) {
    for (const auto& [way, options] : options_in(source)) {
        std::vector<std::string> names;
        for (const Callee& option : options) {
            if (option.name == wanted.value_or(reference.name)) return {way, option};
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

/// The function that a module's `m.def("NAME", ...)` names. It has no parameters if none is found.
Callee bound_function(const Lexed& source, const Callee& binding) {
    for (const Declaration& found : outline_of(source.code).declarations) {
        if (found.body.empty() || found.names.empty()) continue;
        if (mentions(binding.parameters, found.names.back()))
            return {binding.name, found.parameters};
    }
    return {binding.name, {}};
}

}  // namespace

EntryPoint find_entry_point(const std::string& source, const Reference& reference,
                            const std::optional<std::string>& wanted) {
    const Lexed lexed(source);
    const auto [way, option] = choose_option(lexed, reference, wanted);
    if (way == Way::bound)
        return {option.name, "", choose_arguments(bound_function(lexed, option), reference)};
    if (mentions(lexed.code, "PYBIND11_MODULE"))
        throw CannotInit("The kernel file's module does not define " + option.name + ".");
    const bool guessed = way != Way::on_tensors;
    return {"run",
            fmt::format("{}PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {{\n"
                        "    m.def(\"run\", torch::wrap_pybind_function({}));\n}}\n",
                        guessed ? guess_launcher(option, way == Way::kernel, reference) : "",
                        guessed ? "launch_from_python" : option.name),
            guessed ? reference.for_kernel() : choose_arguments(option, reference), guessed};
}

}  // namespace warpjudge
