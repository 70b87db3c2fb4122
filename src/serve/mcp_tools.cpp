#include "serve/mcp_tools.hpp"

#include <fmt/format.h>

#include "models/fields.hpp"

namespace warpjudge {
namespace {

constexpr size_t most_remembered_problems = 64;

OrderedJson string_property(const std::string& description) {
    return {{"type", "string"}, {"description", description}};
}

std::string meaning_of(const std::string& source, const Tool& tool,
                       const std::string& own_problem) {
    if (source == "kernel") return "The Python file that defines ModelNew. Required.";
    if (source == "previous_kernel")
        return "A kernel to compare with. By default the one last profiled for this problem.";
    const std::string what = "The Python file that defines Model, get_inputs and get_init_inputs.";
    if (!own_problem.empty()) return what + " By default " + own_problem + ".";
    return what + (tool.needs == Tool::Needs::kernel ? " Optional." : " Required.");
}

}  // namespace

McpTools::McpTools(TaskRules rules, Performer perform)
    : rules_(std::move(rules)), perform_(std::move(perform)) {
    rules_.allows_paths = true;
}

OrderedJson McpTools::list() const {
    OrderedJson tools = OrderedJson::array();
    for (const Tool& tool : all_tools()) {
        tools.push_back({{"name", tool.name},
                         {"description", tool.description},
                         {"inputSchema", input_schema(tool)},
                         {"annotations", {{"destructiveHint", false}, {"openWorldHint", false}}}});
    }
    return tools;
}

// "One of these two" is said in words, which every model API takes, and not with `oneOf`.
OrderedJson McpTools::input_schema(const Tool& tool) const {
    OrderedJson properties = OrderedJson::object();
    for (const std::string& source : sources_taken_by(&tool)) {
        properties[source + "_path"] = string_property(
            fmt::format("{} Give its path here, or its text as {}_code.",
                        meaning_of(source, tool, rules_.defaults.problem_path), source));
        properties[source + "_code"] =
            string_property(fmt::format("The whole file's text, in place of {}_path.", source));
    }
    if (tool.needs == Tool::Needs::kernel_and_problem) {
        OrderedJson& precision = properties["precision"] = string_property(
            "Of floating inputs and parameters. By default " + rules_.defaults.precision + ".");
        for (const auto& [name, dtype] : precisions) precision["enum"].push_back(name);
    }
    return {{"type", "object"}, {"properties", properties}, {"additionalProperties", false}};
}

// The other options stay the user's, so that an agent cannot loosen the rules to pass.
Task McpTools::read_call(const Tool& tool, OrderedJson arguments) const {
    const OrderedJson schema = input_schema(tool);
    std::vector<std::string> keys;
    for (const auto& [key, property] : schema["properties"].items()) keys.push_back(key);
    require_keys_among(arguments, keys, fmt::format("the arguments of {}", tool.name));
    for (const std::string& key : keys) {
        // Left empty, it would stand in for the default.
        if (key != "kernel_code" && field(arguments, key.c_str()) == OrderedJson(""))
            arguments.erase(key);
    }
    const OrderedJson options{{"precision", field(arguments, "precision")}};
    arguments["options"] = options;
    return read_task(&tool, arguments, rules_, {"precision"});
}

ToolResult McpTools::run(Task task, Progress& progress) {
    return task.kind() == "profile_kernel" ? profile_with_delta(std::move(task), progress)
                                           : perform_(task, progress);
}

ToolResult McpTools::profile_with_delta(Task task, Progress& progress) {
    CheckOptions& check = task.request.check;
    Profiled current;
    try {
        current = {check.precision + " " + check.files.read(check.problem_path).sha256,
                   check.files.read(check.candidate_path).source.text};
    } catch (const Rejection&) {
        return perform_(task, progress);  // which meets the same, and reports it
    }
    const std::optional<std::string> previous = last_profiled(current.problem_key);
    if (!task.request.previous_path && previous && *previous != current.kernel_code)
        give_previous_kernel(task.request, *previous);
    ToolResult result = perform_(task, progress);
    if (!field(result.verdict, "profile").is_null()) remember(std::move(current));
    return result;
}

std::optional<std::string> McpTools::last_profiled(const std::string& problem_key) {
    const std::lock_guard lock(mutex_);
    for (const Profiled& profiled : profiled_) {
        if (profiled.problem_key == problem_key) return profiled.kernel_code;
    }
    return std::nullopt;
}

void McpTools::remember(Profiled profiled) {
    const std::lock_guard lock(mutex_);
    std::erase_if(profiled_,
                  [&](const Profiled& old) { return old.problem_key == profiled.problem_key; });
    profiled_.push_front(std::move(profiled));
    if (profiled_.size() > most_remembered_problems) profiled_.pop_back();
}

}  // namespace warpjudge
