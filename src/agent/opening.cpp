#include "agent/opening.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "agent/device_text.hpp"
#include "agent/prompts.hpp"
#include "models/redaction.hpp"

namespace warpjudge {
namespace {

[[noreturn]] void refuse_options(const std::string& message) {
    throw Rejection{{codes::usage, message}};
}

/// In the order of `all_tools`.
std::vector<std::string> tools_to_offer(const std::vector<std::string>& wanted) {
    std::vector<std::string> names;
    for (const Tool& tool : all_tools()) names.emplace_back(tool.name);
    for (const std::string& name : wanted) {
        if (find_tool(name) == nullptr)
            refuse_options(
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
    const CheckOptions& check = options.check;
    return {{"max_turns", budgets.turns},
            {"max_tool_calls", budgets.tool_calls},
            {"max_tokens", budgets.tokens},
            {"max_time_s", budgets.time_s},
            {"reasoning_effort", options.model.reasoning_effort},
            {"max_reply_tokens", options.model.max_reply_tokens},
            {"extra_body", redact(dump(options.model.extra_body), options.model.api_key)},
            {"policy", check.policy},
            {"tolerance", check.tolerance},
            {"trials", check.trials},
            {"allow_pytorch", check.allow_pytorch},
            {"stress", check.stress}};
}

}  // namespace

Opening draft_opening(const EpisodeOptions& options, const Source& problem) {
    try {
        validate(options.model);
    } catch (const std::invalid_argument& error) {
        refuse_options(error.what());
    }
    if (options.backend && !backends.contains(*options.backend))
        refuse_options("The backend must be cuda, triton or cpu, not '" + *options.backend + "'.");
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
    if (opening.backend == "cpu" && on_gpu) refuse_options("The cpu backend needs --device cpu.");
    if (opening.backend == "triton" && !survey.verdict.software.value().triton) {
        Finding finding(codes::missing_tool,
                        "The triton backend needs Triton, which is not installed.");
        finding.fix = "Run `pip install triton`.";
        throw Rejection{finding};
    }
    opening.hardware = device_name(survey);
    opening.system_prompt = system_prompt(opening.backend, survey, check);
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
    for (const auto& [name, value] : wanted.settings.items()) {
        // A server may refuse these, and the episode could then never go on.
        if (name == "max_reply_tokens" || name == "extra_body") continue;
        if (recorded.settings.contains(name)) compare(name, recorded.settings.at(name), value);
    }
    return difference;
}

}  // namespace warpjudge
