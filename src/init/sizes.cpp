#include "init/sizes.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <map>

#include "base/text.hpp"

namespace warpjudge {
namespace {

constexpr int64_t largest_axis = 4;
constexpr int64_t usual_limit = 1000;

bool has_part(const std::string& name, std::initializer_list<std::string_view> parts) {
    return std::ranges::any_of(parts, [&](auto part) { return contains(lower_case(name), part); });
}

/// The size that `scores` has and `labels` lacks: the last, or else the second.
std::optional<int64_t> count_classes(const Input& scores, const Input& labels) {
    if (scores.shape.size() != labels.shape.size() + 1) return std::nullopt;
    for (const size_t axis : {scores.shape.size() - 1, size_t{1}}) {
        std::vector<int64_t> others = scores.shape;
        others.erase(others.begin() + static_cast<ptrdiff_t>(axis));
        if (others == labels.shape) return scores.shape[axis];
    }
    return std::nullopt;
}

int64_t guess_limit(const Input& indices, const Reference& reference) {
    for (const Input& argument : reference.constructor) {
        if (as_size(argument) && counts_choices(argument.name)) return *as_size(argument);
    }
    std::vector<Input> values = reference.inputs;
    std::erase_if(values, [](const Input& input) { return !input.is_floating(); });
    for (const Input& table : values) {
        if (table.shape.size() == 2 && has_part(table.name, {"weight", "table", "emb"}))
            return table.shape[0];
    }
    for (const Input& scores : values) {
        if (const auto classes = count_classes(scores, indices)) return *classes;
    }
    if (!values.empty()) return values.front().shape[0];
    for (const Input& argument : reference.constructor) {
        if (as_size(argument)) return *as_size(argument);
    }
    return usual_limit;
}

class SizeNames {
  public:
    /// The constant of that value, which gets this name if it is new. A 1 broadcasts, and stays.
    std::string of(int64_t value, std::string name) {
        if (value == 1) return "1";
        for (char& letter : name) letter = static_cast<char>(std::toupper(letter & 0xFF));
        if (!names_.contains(value)) {
            while (contains(lines_, "\n" + name + " = ")) name += '_';
            names_[value] = name;
            lines_ += fmt::format("\n{} = {}", name, value);
        }
        return names_[value];
    }

    const std::string& lines() const { return lines_; }

  private:
    std::map<int64_t, std::string> names_;
    std::string lines_;
};

std::string draw_expression(const Input& tensor, SizeNames& names) {
    std::vector<std::string> sizes;
    sizes.reserve(tensor.shape.size());
    for (const int64_t size : tensor.shape)
        sizes.push_back(names.of(size, fmt::format("{}_size_{}", tensor.name, sizes.size())));
    const std::string shape = fmt::to_string(fmt::join(sizes, ", "));
    const std::string dtype = "torch." + tensor.dtype;
    if (tensor.dtype == "float32") return fmt::format("torch.randn({})", shape);
    if (contains(dtype, "float8")) return fmt::format("torch.randn({}).to({})", shape, dtype);
    if (tensor.is_floating()) return fmt::format("torch.randn({}, dtype={})", shape, dtype);
    const std::map<std::string, std::string> whole_ranges{
        {"bool", "0, 2"}, {"int8", "-128, 128"}, {"uint8", "0, 256"}};
    const std::string range = tensor.limit ? "0, " + names.of(*tensor.limit, tensor.name + "_limit")
                                           : whole_ranges.at(tensor.dtype);
    return fmt::format("torch.randint({}, [{}], dtype={})", range, shape, dtype);
}

}  // namespace

std::optional<int64_t> as_size(const Input& argument) {
    if (argument.cxx_type != "int64_t" || argument.is_default) return std::nullopt;
    const auto value = parse_number<int64_t>(argument.expression);
    return value > largest_axis ? value : std::nullopt;
}

bool counts_choices(const std::string& name) {
    return has_part(name, {"vocab", "classes", "num_embeddings", "num_labels"});
}

std::vector<std::string> guess_limits(Reference& reference) {
    std::vector<std::string> guesses;
    for (std::vector<Input>* arguments : {&reference.constructor, &reference.inputs}) {
        for (Input& input : *arguments) {
            // Bytes are data, and get their dtype's whole range.
            if (input.limit || !input.dtype.starts_with("int") || input.dtype == "int8") continue;
            input.limit = guess_limit(input, reference);
            if (input.dtype == "int16") input.limit = std::min<int64_t>(*input.limit, 1 << 15);
            guesses.push_back(
                fmt::format("The range of {}, 0 to {}, is a guess.", input.name, *input.limit - 1));
        }
    }
    return guesses;
}

std::string name_sizes(Reference& reference) {
    SizeNames names;
    for (std::vector<Input>* arguments : {&reference.constructor, &reference.inputs}) {
        for (Input& input : *arguments) {
            if (const auto size = as_size(input)) input.expression = names.of(*size, input.name);
            if (!input.shape.empty()) input.expression = draw_expression(input, names);
        }
    }
    return names.lines();
}

}  // namespace warpjudge
