#include "init/reference.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "init/arguments.hpp"
#include "init/sizes.hpp"
#include "sandbox/python.hpp"

namespace warpjudge {
namespace {

constexpr int64_t usual_size = 1024;

Json describe_definition(const std::string& file, const std::string& name) {
    try {
        return call_script("_signature.describe", Json::array({file, name}));
    } catch (const ScriptFailed& failure) {
        throw CannotInit(fmt::format("Cannot use {}: {}.", file, failure.what()));
    }
}

/// A module's last dimension is most often the first size that it is built with.
int64_t guess_width(const Reference& reference) {
    for (const Input& argument : reference.constructor) {
        if (const auto size = as_size(argument); size && !counts_choices(argument.name))
            return *size;
    }
    return usual_size;
}

std::string guess_argument(const Parameter& parameter, int64_t width) {
    if (parameter.example) return *parameter.example;
    if (parameter.kind == "str") {
        throw CannotInit(fmt::format("Give {0} with --input {0}=WORD.", parameter.name));
    }
    if (parameter.kind != "tensor") return parameter.kind == "bool" ? "True" : "1";
    const std::set<std::string> indices{"label",  "labels", "ids",       "input_ids", "token_ids",
                                        "tokens", "idx",    "positions", "index",     "indices"};
    return indices.contains(parameter.name) ? fmt::format("{}:int64", usual_size)
                                            : fmt::format("{}x{}", usual_size, width);
}

void read_inputs(const Signature& signature, const std::vector<std::string>& texts,
                 Reference& reference) {
    bool has_skipped = false;
    for (const auto& [parameter, text] : assign_arguments(signature, texts)) {
        if (!text && parameter.has_default && !parameter.example) {
            has_skipped = true;  // it keeps its default
            continue;
        }
        Input& input = reference.inputs.emplace_back(read_argument(
            parameter, text ? *text : guess_argument(parameter, guess_width(reference)),
            signature.option));
        input.by_keyword = has_skipped || parameter.is_keyword_only;
        input.is_default = !text && parameter.has_default;
        reference.inputs_guessed |= !text && !parameter.has_default;
    }
}

/// Only the type of an argument that the user's own file gives.
Input typed_like(const Parameter& parameter) {
    if (parameter.kind == "str") return {parameter.name, "std::string"};
    return {parameter.name, read_argument(parameter, guess_argument(parameter, 1), "").cxx_type};
}

/// `drawn` has the places and names that the file's `get_inputs` returns, or is null.
void type_inputs(const Signature& signature, const Json& drawn, Reference& reference) {
    const std::vector<Parameter>& all = signature.parameters;
    for (const Parameter& parameter : all) {
        if (drawn.is_null() && !parameter.has_default)
            reference.inputs.push_back(typed_like(parameter));
    }
    for (const Json& key : drawn) {
        for (size_t place = 0; place < all.size(); ++place) {
            if (key == place || key == all[place].name)
                reference.inputs.push_back(typed_like(all[place]));
        }
    }
}

void read_constructor(const Signature& signature, const std::vector<std::string>& texts,
                      Reference& reference) {
    bool has_skipped = false;
    for (auto [parameter, text] : assign_arguments(signature, texts)) {
        if (!text && !parameter.has_default) {
            throw CannotInit(fmt::format("{0} needs {1}. Give it with --init {1}=VALUE.",
                                         signature.name, parameter.name));
        }
        has_skipped |= !text;
        if (!text) continue;
        if (parameter.kind == "tensor") parameter.kind = "int";  // a lone number is no length here
        reference.constructor.push_back(read_argument(parameter, *text, signature.option));
        reference.constructor.back().by_keyword = has_skipped || parameter.is_keyword_only;
    }
}

/// The type of what a module keeps of an argument of its constructor.
std::string type_of_kept(const std::string& name, const Signature& signature,
                         const Reference& reference) {
    const auto given = std::ranges::find(reference.constructor, name, &Input::name);
    if (given != reference.constructor.end()) return given->cxx_type;
    const auto found = std::ranges::find(signature.parameters, name, &Parameter::name);
    const bool is_number = found != signature.parameters.end() && found->example;
    return is_number ? typed_like(*found).cxx_type : "";
}

void read_members(const Json& members, const Signature& constructor, Reference& reference) {
    for (const Json& member : members) {
        const std::string path = member.at("path");
        const Json& argument = member.at("argument");
        Input input{
            replace_all(path, ".", "_"),
            argument.is_null() ? "torch::Tensor" : type_of_kept(argument, constructor, reference),
            "self." + path};
        if (std::ranges::count(reference.members, input.expression, &Input::expression) > 0)
            continue;
        if (std::ranges::count(reference.inputs, input.name, &Input::name) > 0)
            input.name = "own_" + input.name;
        reference.members.push_back(input);
    }
    std::ranges::stable_partition(reference.members, &Input::is_tensor);
}

/// A module is built in float32, which most layers cannot mix with other inputs.
void match_dtype(const Signature& constructor, bool chooses_dtype, Reference& reference) {
    std::set<std::string> dtypes;
    for (const Input& input : reference.inputs) {
        if (input.is_floating()) dtypes.insert(input.dtype);
    }
    if (dtypes.size() != 1 || *dtypes.begin() == "float32" || contains(*dtypes.begin(), "float8"))
        return;
    if (!chooses_dtype) {
        reference.module_dtype = *dtypes.begin();
    } else if (std::ranges::count(constructor.parameters, "dtype", &Parameter::name) > 0 &&
               std::ranges::count(reference.constructor, "dtype", &Input::name) == 0) {
        reference.constructor.push_back(
            {.name = "dtype", .expression = "torch." + *dtypes.begin(), .by_keyword = true});
    }
}

}  // namespace

std::vector<Input> Reference::for_kernel() const {
    std::vector<Input> all = inputs;
    for (Input& input : all) input.expression = input.name;
    all.insert(all.end(), members.begin(), members.end());
    std::erase_if(all, [](const Input& input) { return input.cxx_type.empty(); });
    return all;
}

Reference read_reference(const std::string& place, const std::vector<std::string>& inputs,
                         const std::vector<std::string>& constructor) {
    const size_t colon = place.rfind(':');
    if (colon == std::string::npos)
        throw CannotInit("Name the function or class too: " + place + ":FUNCTION.");
    Reference reference{place.substr(0, colon), place.substr(colon + 1)};
    const Json described = describe_definition(reference.file, reference.name);
    reference.is_class = described.at("is_class");
    reference.module = described.at("module");
    reference.results = described.at("results");
    if (!reference.module.empty()) reference.package = described.at("package").get<std::string>();
    if (!reference.is_class && !constructor.empty())
        throw CannotInit("--init is for a class, and " + reference.name + " is a function.");

    const auto functions = described.at("functions").get<std::set<std::string>>();
    reference.inputs_from_file = inputs.empty() && functions.contains("get_inputs");
    reference.workloads_from_file =
        reference.inputs_from_file && functions.contains("get_workloads");
    reference.constructor_from_file =
        reference.is_class && constructor.empty() && functions.contains("get_init_inputs");

    const Signature forward{reference.name, "--input", described.at("parameters"),
                            described.at("takes_other_names")};
    const Signature building{reference.name, "--init", described.at("constructor"),
                             described.at("constructor_takes_other_names")};
    if (!reference.constructor_from_file) read_constructor(building, constructor, reference);
    if (reference.inputs_from_file) {
        type_inputs(forward, described.at("drawn"), reference);
    } else {
        read_inputs(forward, inputs, reference);
    }
    read_members(described.at("members"), building, reference);
    if (reference.is_class) match_dtype(building, described.at("chooses_dtype"), reference);
    return reference;
}

}  // namespace warpjudge
