#include "agent/opening.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "agent/device_text.hpp"
#include "agent/prompts.hpp"
#include "agent/terms.hpp"
#include "models/redaction.hpp"

namespace warpjudge {
namespace {

/// In the order of `all_tools`.
std::vector<std::string> tools_to_offer(const std::vector<std::string>& wanted) {
    std::vector<std::string> names;
    for (const Tool& tool : all_tools()) names.emplace_back(tool.name);
    for (const std::string& name : wanted) {
        if (find_tool(name) == nullptr)
            refuse(
                fmt::format("There is no tool '{}'. There are {}.", name, fmt::join(names, ", ")));
    }
    std::erase_if(names, [&](const std::string& name) {
        return !wanted.empty() && name != submit_tool_name && std::ranges::count(wanted, name) == 0;
    });
    return names;
}

/// Those that change what the model is told, or how it is judged.
OrderedJson settings_of(const EpisodeOptions& options) {
    const EpisodeBudgets& budgets = options.budgets;
    OrderedJson settings{
        {"max_turns", budgets.turns},
        {"max_tool_calls", budgets.tool_calls},
        {"max_tokens", budgets.tokens},
        {"max_time_s", budgets.time_s},
        {"reasoning_effort", options.model.reasoning_effort},
        {"max_reply_tokens", options.model.max_reply_tokens},
        {"extra_body", redact(dump(options.model.extra_body), options.model.api_key)}};
    settings.update(OrderedJson(judging_terms(options.check)));
    return settings;
}

}  // namespace

Opening draft_opening(const EpisodeOptions& options, const Source& problem) {
    try {
        validate(options.model);
    } catch (const std::invalid_argument& error) {
        refuse(error.what());
    }
    if (options.backend && find_backend(*options.backend) == nullptr)
        refuse(fmt::format("The backend must be one of {}, not '{}'.",
                           fmt::join(backend_names(), ", "), *options.backend));
    const ModelSettings& model = options.model;
    // A query may hold a key.
    const std::string address = model.base_url.substr(0, model.base_url.find('?'));
    return {.started_at = utc_now(),
            .problem = {problem.path, problem.text},
            .model = {model.name, model.api, address},
            .placement = options.placement,
            .hardware = "",
            .backend = options.backend.value_or(""),
            .precision = options.check.precision,
            .system_prompt = "",
            .tools = tools_to_offer(options.tools),
            .settings = settings_of(options)};
}

void complete_opening(Opening& opening, const Survey& survey, const CheckOptions& check) {
    const bool on_gpu = survey.gpu_resources.has_value();
    if (opening.backend.empty()) opening.backend = on_gpu ? "cuda" : "cpu";
    if (opening.backend != "cpu" && !on_gpu) {
        throw Rejection{{check.device == "cpu" ? codes::usage : codes::no_gpu,
                         fmt::format("The {} backend needs a GPU, and the device is the CPU.",
                                     opening.backend)}};
    }
    if (opening.backend == "cpu" && on_gpu) refuse("The cpu backend needs --device cpu.");
    const Language& language = *find_backend(opening.backend);
    if (!language.is_installed(survey.software.missing_languages)) {
        throw Rejection{{codes::missing_language,
                         fmt::format("The {} backend needs {}, which is not installed.",
                                     opening.backend, language.name),
                         fmt::format("Install it: {}.", language.install)}};
    }
    opening.hardware = device_name(survey);
    opening.system_prompt = system_prompt(language, survey, check, opening.problem);
}

std::optional<std::string> difference_between(const Opening& recorded, const Opening& wanted) {
    if (recorded.problem.source != wanted.problem.source)
        return "on another problem, or on another version of " + recorded.problem.path;
    std::optional<std::string> difference;
    const auto compare = [&](const std::string& name, const OrderedJson& was,
                             const OrderedJson& is) {
        if (!difference && was != is)
            difference = fmt::format("whose {} is {}, not {}", name, dump(was), dump(is));
    };
    compare("model", recorded.model.name, wanted.model.name);
    compare("API", recorded.model.api, wanted.model.api);
    compare("precision", recorded.precision, wanted.precision);
    compare("list of tools", recorded.tools, wanted.tools);
    if (!wanted.backend.empty()) compare("backend", recorded.backend, wanted.backend);
    OrderedJson settings(unrecorded_terms());
    if (recorded.settings.is_object()) settings.update(recorded.settings);
    for (const auto& [name, value] : wanted.settings.items()) {
        // A server may refuse these, and the episode could then never go on.
        if (name == "max_reply_tokens" || name == "extra_body") continue;
        if (settings.contains(name)) compare(name, settings.at(name), value);
    }
    return difference;
}

}  // namespace warpjudge
