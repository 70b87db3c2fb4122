#include "init/launcher.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "build/split/declarations.hpp"

namespace warpjudge {
namespace {

/// A parameter of the callee, and what it gets.
struct Slot {
    Tokens tokens;
    std::string name;
    std::optional<Input> input = {};
    bool is_output = false;

    Tokens type() const { return {tokens.begin(), std::ranges::find(tokens, "*", &Token::text)}; }
    bool is_pointer() const { return mentions(tokens, "*"); }
    bool is_tensor() const { return is_pointer() || mentions(tokens, "Tensor"); }
    bool is_writable() const { return is_tensor() && !mentions(type(), "const"); }
    bool is_real() const {
        return !is_tensor() && (mentions(tokens, "float") || mentions(tokens, "double"));
    }
    bool is_stream() const { return mentions(tokens, "cudaStream_t"); }
    bool is_size() const { return !input && !is_stream() && fits({"", "int64_t"}); }

    bool fits(const Input& offered) const {
        if (is_tensor() || offered.is_tensor()) return is_tensor() && offered.is_tensor();
        if (mentions(tokens, "bool")) return offered.cxx_type == "bool";
        if (mentions(tokens, "string")) return offered.cxx_type == "std::string";
        return offered.cxx_type == (is_real() ? "double" : "int64_t");
    }
};

/// Gives each slot the input of its name, and returns the inputs that are left.
std::vector<Input> match_by_name(const Callee& callee, const Reference& reference,
                                 std::vector<Slot>& slots) {
    std::vector<Input> left = reference.for_kernel();
    for (const Tokens tokens : split_parameters(callee.parameters)) {
        Slot& slot = slots.emplace_back(Slot{tokens, name_of_parameter(tokens)});
        const auto found = std::ranges::find(left, slot.name, &Input::name);
        if (found == left.end() || found->is_tensor() != slot.is_tensor()) continue;
        slot.input = *found;
        left.erase(found);
    }
    return left;
}

void match_next(Slot& slot, std::vector<Input>& left) {
    const auto found = std::ranges::find_if(left, [&](const Input& one) { return slot.fits(one); });
    if (slot.input || found == left.end()) return;
    slot.input = *found;
    left.erase(found);
}

/// As many as the reference returns, or as no input is left for. Those that no input is named like
/// come first, then those that are named like outputs, and then the last.
void mark_outputs(std::vector<Slot>& slots, const Reference& reference) {
    std::vector<Slot*> writable;
    for (Slot& slot : slots) {
        if (slot.is_writable()) writable.insert(writable.begin(), &slot);
    }
    for (Slot& slot : slots) {
        // A `const Tensor&` can be written to.
        if (slot.is_tensor() && !slot.is_pointer() && !slot.is_writable())
            writable.insert(writable.begin(), &slot);
    }
    std::ranges::stable_sort(writable, {}, [](const Slot* slot) {
        return std::tuple(!slot->is_writable(), slot->input.has_value(),
                          !contains(slot->name, "out"));
    });
    const auto spare = std::ranges::count_if(slots, &Slot::is_tensor) -
                       std::ranges::count_if(reference.for_kernel(), &Input::is_tensor);
    const auto count = std::max<ptrdiff_t>({1, spare, static_cast<ptrdiff_t>(reference.results)});
    writable.resize(std::min<size_t>(count, writable.size()));
    for (Slot* slot : writable) slot->is_output = true;
}

/// Empty for a pointer that may stand for several, such as one to bytes or to `float4`.
std::string dtype_of_pointer(const Slot& slot) {
    static const std::map<std::string_view, std::string> dtypes{{"float", "kFloat"},
                                                                {"double", "kDouble"},
                                                                {"half", "kHalf"},
                                                                {"__half", "kHalf"},
                                                                {"Half", "kHalf"},
                                                                {"BFloat16", "kBFloat16"},
                                                                {"nv_bfloat16", "kBFloat16"},
                                                                {"__nv_bfloat16", "kBFloat16"},
                                                                {"int", "kInt"},
                                                                {"int32_t", "kInt"},
                                                                {"long", "kLong"},
                                                                {"int64_t", "kLong"},
                                                                {"int8_t", "kChar"},
                                                                {"bool", "kBool"}};
    if (!slot.is_pointer() || mentions(slot.tokens, "unsigned")) return "";
    for (const Token& token : slot.type()) {
        if (dtypes.contains(token.text)) return "torch::" + dtypes.at(token.text);
    }
    return "";
}

std::string pass_tensor(const Slot& slot, const std::string& tensor) {
    if (!slot.is_pointer()) return tensor;
    return fmt::format("static_cast<{}*>({}.data_ptr())", spell(slot.type()), tensor);
}

/// A pointer says nothing of strides or dtype, so a kernel would misread other tensors in silence.
std::string prepare_input(const Slot& slot) {
    if (!slot.is_pointer()) return "";
    const std::string& name = slot.input.value().name;
    std::string lines = fmt::format("    {0} = {0}.contiguous();\n", name);
    if (const std::string dtype = dtype_of_pointer(slot); !dtype.empty()) {
        lines += fmt::format(
            "    TORCH_CHECK({0}.scalar_type() == {1}, \"{0} must have the dtype of {2}*\");\n",
            name, dtype, spell(slot.type()));
    }
    return lines;
}

/// An output that is named like an input is changed in place, so it starts as a copy of that.
std::string make_output(const Slot& slot, const std::string& name, const std::string& like) {
    if (slot.input) {
        return prepare_input(slot) +
               fmt::format("    torch::Tensor {} = {}.clone();\n", name, slot.input->name);
    }
    const std::string dtype = dtype_of_pointer(slot);
    return fmt::format("    torch::Tensor {} = torch::empty({}.sizes(), {}.options(){});\n", name,
                       like, like, dtype.empty() ? "" : ".dtype(" + dtype + ")");
}

std::string guess_size(size_t place, size_t count, const Input& like) {
    if (count == 1) return like.name + ".numel()";
    if (count == like.shape.size()) return fmt::format("{}.size({})", like.name, place);
    if (place > 0) return like.name + ".size(-1)";
    return count == 2 ? fmt::format("{0}.numel() / {0}.size(-1)", like.name)
                      : like.name + ".size(0)";
}

std::vector<Slot> fill_slots(const Callee& callee, const Reference& reference) {
    std::vector<Slot> slots;
    std::vector<Input> left = match_by_name(callee, reference, slots);
    mark_outputs(slots, reference);
    for (Slot& slot : slots) {
        if (slot.is_output || slot.is_size() || slot.is_stream()) continue;
        match_next(slot, left);
        slot.is_output = !slot.input && slot.is_writable();
        if (slot.input || slot.is_output || !slot.is_tensor()) continue;
        throw CannotInit(fmt::format("{} takes `{}`, and {} has no argument left for it.",
                                     callee.name, spell(slot.tokens), reference.name));
    }
    if (std::ranges::none_of(slots, &Slot::is_output))
        throw CannotInit(callee.name + " has no tensor or pointer to write its result to.");
    return slots;
}

}  // namespace

std::string guess_launcher(const Callee& callee, bool is_kernel, const Reference& reference) {
    const Input like = main_tensor(reference);
    const std::vector<Slot> slots = fill_slots(callee, reference);
    const size_t sizes = std::ranges::count_if(slots, &Slot::is_size);
    std::string lines;
    std::vector<std::string> arguments;
    std::vector<std::string> outputs;
    size_t sizes_passed = 0;
    for (const Slot& slot : slots) {
        if (slot.is_output) {
            outputs.push_back("result_" +
                              (slot.name.empty() ? std::to_string(outputs.size()) : slot.name));
            lines += make_output(slot, outputs.back(), like.name);
            arguments.push_back(pass_tensor(slot, outputs.back()));
        } else if (slot.input) {
            lines += prepare_input(slot);
            arguments.push_back(pass_tensor(slot, slot.input->name));
        } else if (slot.is_size()) {
            arguments.push_back(guess_size(sizes_passed++, sizes, like));
        } else {
            arguments.push_back(slot.is_stream() ? "nullptr"
                                                 : "{} /* Put " + slot.name + " here. */");
        }
    }
    // Those that the reference does not return are the kernel's working memory.
    if (reference.results > 0 && reference.results < outputs.size()) {
        std::ranges::stable_partition(outputs, [](auto& name) { return contains(name, "out"); });
        outputs.resize(reference.results);
    }
    const bool is_one = outputs.size() == 1;
    return fmt::format(
        "// A guess. Correct the shape of each result, the arguments{}.\n"
        "{} launch_from_python({}) {{\n{}    {}{}(\n        {});\n    return {};\n}}\n\n",
        is_kernel ? " and the launch shape" : "",
        is_one ? "torch::Tensor" : "std::vector<torch::Tensor>", cxx_parameters(reference), lines,
        callee.name, is_kernel ? "<<<(" + like.name + ".numel() + 255) / 256, 256>>>" : "",
        fmt::join(arguments, ",\n        "),
        is_one ? outputs[0] : fmt::format("{{{}}}", fmt::join(outputs, ", ")));
}

std::vector<Input> choose_arguments(const Callee& callee, const Reference& reference) {
    std::vector<Slot> slots;
    std::vector<Input> left = match_by_name(callee, reference, slots);
    std::vector<Input> chosen;
    for (Slot& slot : slots) {
        match_next(slot, left);
        if (!slot.input) return reference.for_kernel();
        chosen.push_back(*slot.input);
    }
    return chosen.empty() ? reference.for_kernel() : chosen;
}

std::string cxx_parameters(const Reference& reference) {
    std::vector<std::string> parameters;
    for (const Input& input : reference.for_kernel())
        parameters.push_back(input.cxx_type + " " + input.name);
    return fmt::to_string(fmt::join(parameters, ", "));
}

Input main_tensor(const Reference& reference) {
    const std::vector<Input> all = reference.for_kernel();
    auto found = std::ranges::find_if(all, &Input::is_floating);
    if (found == all.end()) found = std::ranges::find_if(all, &Input::is_tensor);
    if (found == all.end()) throw CannotInit(reference.name + " takes no tensor.");
    return *found;
}

}  // namespace warpjudge
