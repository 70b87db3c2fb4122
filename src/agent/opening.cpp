#include "agent/opening.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "agent/device_text.hpp"
#include "agent/prompts.hpp"
#include "agent/terms.hpp"
#include "base/sha256.hpp"
#include "judge/file_access.hpp"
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

OrderedJson hash_if_given(const std::optional<std::string>& text) {
    return text ? OrderedJson(sha256_hex(*text)) : OrderedJson();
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
        {"extra_body", redact(dump(options.model.extra_body), options.model.api_key)},
        {"plain_text", options.plain_text},
        {"system_prompt", hash_if_given(options.system_prompt)},
        {"prompt", hash_if_given(options.prompt)}};
    settings.update(OrderedJson(judging_terms(options.check)));
    return settings;
}

void require_fault_free(const Verdict& verdict) {
    if (verdict.status == Status::bad_input || verdict.status == Status::judge_error)
        throw Rejection{verdict.error()};
}

}  // namespace

Opening draft_opening(EpisodeOptions& options) {
    hold_baselines(options.check);
    std::string& path = options.check.problem_path;  // must not be taken for a kernel's
    if (path == kernel_file_name || path == previous_kernel_name) path = "./" + path;
    const Source problem = options.check.files.read(path).source;
    if (options.plain_text)
        options.tools = {std::string(profile_tool_name), std::string(tune_tool_name)};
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

void complete_opening(Opening& opening, EpisodeOptions& options, EpisodeServices& services,
                      Progress& progress) {
    require_hidden_files();
    CheckOptions& check = options.check;
    if (opening.backend == "cpu" && check.device == "auto") check.device = "cpu";
    const Survey survey = services.survey(check.device, progress);
    require_fault_free(survey.verdict);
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
    opening.system_prompt =
        options.system_prompt.value_or(system_prompt(language, survey, check, opening.problem));
    add_paragraph(opening.system_prompt, options.prompt.value_or(""));
    check.device = survey.verdict.hardware->device;
}

Verdict audit_problem(const CheckOptions& check, EpisodeServices& services, Progress& progress) {
    Verdict audit = services.audit(check, progress);
    require_fault_free(audit);
    if (is_fault_of_setup(audit)) throw Rejection{audit.error()};
    return audit;
}

ToolRequest request_for_kernel(const CheckOptions& check, const std::string& code) {
    ToolRequest request{check};
    request.check.candidate_path = kernel_file_name;
    request.check.files.give(kernel_file_name, code);
    return request;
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
    if (!wanted.backend.empty()) compare("backend", recorded.backend, wanted.backend);
    OrderedJson settings(unrecorded_terms());
    settings.update({{"plain_text", false}, {"system_prompt", nullptr}, {"prompt", nullptr}});
    if (recorded.settings.is_object()) settings.update(recorded.settings);
    for (const auto& [name, value] : wanted.settings.items()) {
        // A server may refuse these, and the episode could then never go on.
        if (name == "max_reply_tokens" || name == "extra_body") continue;
        if (settings.contains(name)) compare(name, settings.at(name), value);
    }
    compare("list of tools", recorded.tools, wanted.tools);
    return difference;
}

}  // namespace warpjudge
