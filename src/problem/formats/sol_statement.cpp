// A definition in words, for a model.

#include <fmt/ranges.h>

#include "problem/formats/sol_definition.hpp"

namespace warpjudge {
namespace {

constexpr size_t most_stated_workloads = 64;

std::string stated_description(const Entry& entry) {
    const Entry text = entry["description"];
    return text.json().is_string() && !text.is_empty_text() ? ". " + trim(text.text()) : "";
}

std::string stated_axes(const Entry& axes) {
    std::string text = "Axes:";
    for (const Entry& axis : axes.members()) {
        std::string size = "varies with the workload";
        if (axis["value"] && axis["type"].json() != "var") size = "= " + dump(axis["value"].json());
        if (axis["expression"]) size = "= " + axis["expression"].text();
        text += fmt::format("\n- `{}` {}{}", axis.key(), size, stated_description(axis));
    }
    return text;
}

std::string stated_tensors(std::string heading, const Entry& tensors) {
    for (const Entry& tensor : tensors.members()) {
        const std::string form = tensor["shape"]
                                     ? fmt::format("[{}]", fmt::join(tensor["shape"].texts(), ", "))
                                     : " scalar";
        heading += fmt::format("\n- `{}`: {}{}{}", tensor.key(), tensor["dtype"].text(), form,
                               stated_description(tensor));
    }
    return heading;
}

std::string stated_workloads(const OrderedJson& workloads) {
    std::string text = "Workloads:";
    for (size_t i = 0; i < std::min(workloads.size(), most_stated_workloads); ++i) {
        const OrderedJson& given = workloads[i]["given"];
        std::vector<std::string> words;
        for (const auto& [name, size] : given["axes"].items())
            words.push_back(name + "=" + dump(size));
        for (const Field input : Field(given, "workload")["inputs"].members()) {
            if (input.json().contains("value"))
                words.push_back(fmt::format("{}={}", input.name(), dump(input["value"].json())));
        }
        text += fmt::format("\n{}. {}", i + 1, fmt::join(words, " "));
    }
    if (workloads.size() > most_stated_workloads)
        text += fmt::format("\nand {} more.", workloads.size() - most_stated_workloads);
    return text;
}

std::string stated_names(const Entry& tensors) {
    std::vector<std::string> names;
    for (const Entry& tensor : tensors.members()) names.push_back(tensor.key());
    return fmt::to_string(fmt::join(names, ", "));
}

}  // namespace

std::string statement_of(const Entry& definition, const OrderedJson& workloads) {
    std::string text = fmt::format("The problem is `{}`{}", definition["name"].text(),
                                   stated_description(definition));
    add_paragraph(text, stated_axes(definition["axes"]));
    add_paragraph(text, stated_tensors("Inputs:", definition["inputs"]));
    add_paragraph(text, stated_tensors("Outputs:", definition["outputs"]));
    add_paragraph(text, fmt::format("The reference:\n\n```python\n{}\n```",
                                    trim(definition["reference"].text())));
    add_paragraph(text, stated_workloads(workloads));
    const std::string outputs = stated_names(definition["outputs"]);
    add_paragraph(
        text,
        fmt::format("Write one Python file that defines `run({})`. It returns {}, as "
                    "the reference does, and must be right on every workload.",
                    stated_names(definition["inputs"]),
                    definition["outputs"].json().size() == 1 ? "`" + outputs + "`"
                                                             : "the tuple `(" + outputs + ")`"));
    return text;
}

}  // namespace warpjudge
