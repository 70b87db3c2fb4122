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
    if (source == "kernel")
        return "The Python file that defines ModelNew, or `run` for a definition.json, or "
               "`custom_kernel` for a task.yml; or a solution's JSON. Required.";
    if (source == "previous_kernel")
        return "A kernel to compare with. By default the one last profiled for this problem.";
    const std::string what =
        "The Python file that defines Model, get_inputs and get_init_inputs; or a folder with "
        "definition.json or task.yml.";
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
        OrderedJson& precision = properties["precision"] =
            string_property("What floating inputs and parameters are cast to. By default " +
                            rules_.defaults.precision + ".");
        precision["enum"].push_back(declared_precision);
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

ToolResult McpTools::run(const Task& task, Progress& progress) {
    if (task.kind() != "profile_kernel") return perform_(task, progress);
    try {
        return profile_with_delta(task, progress);
    } catch (const Rejection&) {
        return perform_(task, progress);  // It meets the same unreadable file, and reports it.
    } catch (const std::system_error& error) {
        const std::string why = error.what();
        return {false,
                tool_output("profile_kernel", false,
                            "The judge could not copy the kernel that was last profiled: " + why),
                std::nullopt};
    }
}

ToolResult McpTools::profile_with_delta(Task task, Progress& progress) {
    CheckOptions& check = task.request.check;
    const std::string problem_key =
        check.precision + " " + check.files.read(check.problem_path).sha256;
    const ScratchFolder copies(cache_folder() / "scratch");
    const fs::path folder = fs::canonical(copies.path());
    const auto previous = last_profiled(problem_key);
    if (previous && !task.request.previous_path) previous->give_to(task.request, folder);

    std::set<std::string> paths_read;
    check.on_file_read = [&](const std::string& path) {
        if (!path.starts_with(folder.native())) paths_read.insert(path);
    };
    const auto began = fs::file_time_type::clock::now();
    ToolResult result = perform_(task, progress);
    if (!result.verdict || !result.verdict->has_profile()) return result;
    if (auto kept = KeptKernel::of(check, paths_read, began))
        remember({problem_key, std::make_shared<KeptKernel>(std::move(*kept))});
    return result;
}

std::shared_ptr<const KeptKernel> McpTools::last_profiled(const std::string& problem_key) {
    const std::lock_guard lock(mutex_);
    for (const Profiled& profiled : profiled_) {
        if (profiled.problem_key == problem_key) return profiled.kernel;
    }
    return nullptr;
}

void McpTools::remember(Profiled profiled) {
    const std::lock_guard lock(mutex_);
    std::erase_if(profiled_,
                  [&](const Profiled& old) { return old.problem_key == profiled.problem_key; });
    profiled_.push_front(std::move(profiled));
    if (profiled_.size() > most_remembered_problems) profiled_.pop_back();
}

}  // namespace warpjudge
