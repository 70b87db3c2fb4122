#include "init/arguments.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <regex>

#include "base/text.hpp"

namespace warpjudge {
namespace {

constexpr size_t longest_argument = 200;  // std::regex needs stack for each character
constexpr const char* dtype_pattern =
    "float(?:16|32|64|8_e4m3fn|8_e5m2)|bfloat16|u?int8|int(?:16|32|64)|bool";

std::optional<Input> read_tensor(const std::string& name, const std::string& text) {
    static const std::regex tensor(
        fmt::format(R"(({0}(?:x{0})*)(?::({1})(?::({0}))?)?)", R"([1-9]\d{0,11})", dtype_pattern));
    std::smatch parts;
    if (!std::regex_match(text, parts, tensor)) return std::nullopt;
    Input input{name, "torch::Tensor"};
    for (const std::string& size : split(parts.str(1), 'x'))
        input.shape.push_back(std::stoll(size));
    if (parts[2].matched) input.dtype = parts.str(2);
    if (!parts[3].matched) return input;
    input.limit = std::stoll(parts.str(3));
    if (!contains(input.dtype, "int"))
        throw CannotInit(fmt::format("In '{}', only an integer dtype can have a limit.", text));
    const int bits = std::stoi(input.dtype.substr(input.dtype.find('t') + 1));
    if (bits < 64 && *input.limit > int64_t{1} << (input.dtype == "uint8" ? bits : bits - 1))
        throw CannotInit(fmt::format("In '{}', the limit is too large for the dtype.", text));
    return input;
}

/// Empty for a text that is not of the form NAME=VALUE.
std::string keyword_of(const std::string& text) {
    static const std::regex named(R"(([A-Za-z_]\w*)=.*)");
    std::smatch parts;
    return std::regex_match(text, parts, named) ? parts.str(1) : "";
}

}  // namespace

std::vector<std::pair<Parameter, std::optional<std::string>>> assign_arguments(
    const Signature& signature, const std::vector<std::string>& texts) {
    std::vector<std::pair<Parameter, std::optional<std::string>>> all;
    std::vector<std::string> names;
    for (const Parameter& parameter : signature.parameters) {
        all.emplace_back(parameter, std::nullopt);
        names.push_back(parameter.name);
    }
    std::vector<std::string> unnamed;
    for (const std::string& text : texts) {
        if (text.size() > longest_argument) {
            throw CannotInit(
                fmt::format("{} takes at most {} characters.", signature.option, longest_argument));
        }
        const std::string name = keyword_of(text);
        if (name.empty()) {
            unnamed.push_back(text);
            continue;
        }
        const size_t place = std::ranges::find(names, name) - names.begin();
        if (place == names.size()) {
            if (!signature.takes_other_names) {
                throw CannotInit(fmt::format("{} gives {}, and {} takes only: {}.",
                                             signature.option, name, signature.name,
                                             fmt::join(names, ", ")));
            }
            all.emplace_back(Parameter{name, "tensor", {}, true, true}, std::nullopt);
            names.push_back(name);
        }
        if (all[place].second)
            throw CannotInit(fmt::format("{} gives {} twice.", signature.option, name));
        all[place].second = text.substr(name.size() + 1);
    }
    auto next = unnamed.begin();
    for (auto& [parameter, text] : all) {
        if (!text && next != unnamed.end()) text = *next++;
    }
    if (next == unnamed.end()) return all;
    throw CannotInit(fmt::format("{} takes {}, and {} gives {}.", signature.name,
                                 count_of(all.size(), "argument"), signature.option, texts.size()));
}

Input read_argument(const Parameter& parameter, const std::string& text,
                    const std::string& option) {
    static const std::regex whole(R"(-?(0|[1-9]\d*))");
    static const std::regex real(R"(-?\d+(\.\d*|(\.\d*)?e[-+]?\d+))");
    static const std::regex dtype(fmt::format(R"((?:torch\.)?({}))", dtype_pattern));
    static const std::regex list(R"(-?(0|[1-9]\d*)(,-?(0|[1-9]\d*))*,?)");
    static const std::regex word(R"([A-Za-z_][\w.-]*)");
    const std::string& name = parameter.name;
    const bool is_whole = std::regex_match(text, whole);
    // A lone number is a length, unless the function says that it wants a number.
    if (is_whole && parameter.kind == "int") return {name, "int64_t", text};
    if (std::regex_match(text, real) || (is_whole && parameter.kind == "float"))
        return {name, "double", text};
    if (text == "True" || text == "False") return {name, "bool", text};
    if (text == "None") return {name, "", text};
    if (const auto tensor = read_tensor(name, text)) return *tensor;
    if (is_whole) return {name, "int64_t", text};
    if (std::regex_match(text, list)) return {name, "", "[" + replace_all(text, ",", ", ") + "]"};
    if (std::smatch parts; parameter.kind != "str" && std::regex_match(text, parts, dtype))
        return {name, "", "torch." + parts.str(1)};
    if (std::regex_match(text, word)) return {name, "std::string", '"' + text + '"'};
    throw CannotInit(fmt::format(
        "{} for {} must be a number, a word, or a shape like 4x16 or 64:int64:1000, not '{}'.",
        option, name, text));
}

}  // namespace warpjudge
