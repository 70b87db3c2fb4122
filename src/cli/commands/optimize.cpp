#include <CLI/CLI.hpp>

#include "agent/prompts.hpp"
#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/number_options.hpp"
#include "cli/commands/setting_flags.hpp"
#include "cli/episode_lines.hpp"
#include "store/refusal.hpp"

namespace warpjudge {
namespace {

struct OptimizeArguments {
    EpisodeOptions options;
    std::optional<std::string> key_variable;
    bool json = false;
};

void add_model_options(CLI::App& command, OptimizeArguments& arguments) {
    ModelSettings& model = arguments.options.model;
    command.add_option("--api", model.api, "By default chat, or responses if the model needs it")
        ->check(CLI::IsMember(apis));
    command.add_option("--base-url", model.base_url, "The provider's own by default")
        ->type_name("URL");
    command.add_option("--model", model.name, "As the server names it")
        ->type_name("NAME")
        ->required();
    command.add_option("--api-key-env", arguments.key_variable, "The variable that holds the key")
        ->type_name("NAME");
    command.add_option("--reasoning-effort", model.reasoning_effort, "Such as low or high")
        ->type_name("LEVEL");
    add_count_option(command, "--max-reply-tokens", model.max_reply_tokens, "For each reply");
    add_count_option(command, "--retries", model.retries, "Of a request that fails; 8 by default",
                     0);
    add_seconds_option(command, "--silence-timeout", model.silence_timeout_s,
                       "A server that is silent for longer is asked again")
        ->capture_default_str();
    const auto take_extra_body = [&model](const std::string& text) {
        std::string why_not = "it is no object";
        const std::optional<OrderedJson> body = parse_shallow_json(text, &why_not);
        if (!body || !body->is_object())
            throw CLI::ValidationError("--extra-body", "must be a JSON object, but " + why_not);
        model.extra_body = *body;
    };
    command
        .add_option_function<std::string>("--extra-body", take_extra_body,
                                          "Merged into every request")
        ->type_name("JSON");
}

void add_budget_options(CLI::App& command, EpisodeBudgets& budgets) {
    add_count_option(command, "--max-turns", budgets.turns, "Replies of the model; 10 by default");
    add_count_option(command, "--max-tool-calls", budgets.tool_calls,
                     "Beside submit_kernel; 30 by default", 0);
    add_count_option(command, "--max-tokens", budgets.tokens, "Read and written, over all turns");
    add_seconds_option(command, "--max-time", budgets.time_s, "Of the model and the tools");
}

/// The last verdict, or one that says why there is none.
Verdict closing_verdict(const Episode& episode) {
    if (episode.ending && episode.ending->verdict) return *episode.ending->verdict;
    Verdict verdict;
    if (episode.ending) {
        verdict.add(
            {codes::no_model_new, trim("The model wrote no kernel. " + refusal_in(episode))});
    } else {
        const Pause& pause = episode.pause.value();
        verdict.add({pause.needs_user               ? codes::usage
                     : pause.cause == "model_error" ? codes::model_unavailable
                                                    : codes::judge_failed,
                     pause.message});
    }
    return verdict;
}

OrderedJson episode_json(const Episode& episode, const fs::path& folder) {
    const fs::path kernel = folder / kernel_file_name;
    const std::string refusal = refusal_in(episode);
    size_t tool_calls = 0;
    for (const EpisodeTurn& turn : episode.turns) tool_calls += turn.results.size();
    return {
        {"outcome", episode.outcome()},
        {"reason", episode.ending ? OrderedJson(name_of(episode.ending->reason)) : OrderedJson()},
        {"refusal", refusal.empty() ? OrderedJson() : OrderedJson(refusal)},
        {"kernel", fs::exists(kernel) ? OrderedJson(kernel.string()) : OrderedJson()},
        {"record", (folder / episode_file_name).string()},
        {"turns", episode.turns.size()},
        {"tool_calls", tool_calls},
        {"input_tokens", episode.tokens().input},
        {"output_tokens", episode.tokens().output},
        {"model_s", episode.model_s()},
        {"tool_s", episode.tool_s()}};
}

Episode play_from_command(OptimizeArguments& arguments) {
    EpisodeOptions& options = arguments.options;
    try {
        options.model.api_key =
            take_api_key(options.model.api, arguments.key_variable, options.model.base_url);
        Judge judge({.jobs = 1});
        const auto listener =
            arguments.json ? std::make_unique<EpisodeListener>()
                           : std::make_unique<EpisodeLines>(Terminal::of_stdout(), options.budgets);
        return play_episode(judge, options, *listener);
    } catch (const std::invalid_argument& error) {
        throw Rejection{{codes::usage, error.what()}};
    } catch (const RecordBusy& error) {
        refuse(error.what(), "Wait for it, or name another folder.");
    } catch (const UnreadableRecord& error) {
        refuse(error.what(), "Cut the record off before that line, or name another folder.");
    }
}

Status optimize(OptimizeArguments& arguments) {
    const Episode episode = play_from_command(arguments);
    const fs::path& folder = arguments.options.folder;
    const Verdict verdict = closing_verdict(episode);
    OrderedJson json = stored(verdict);
    json["episode"] = episode_json(episode, folder);
    print(arguments.json ? dump(json) + "\n" : summary_of(episode, folder, Terminal::of_stdout()));
    return verdict.status;
}

}  // namespace

void add_optimize_command(CLI::App& app, int& exit_code) {
    const auto arguments = std::make_shared<OptimizeArguments>();
    EpisodeOptions& options = arguments->options;
    CLI::App& command = *app.add_subcommand("optimize", "Let a model write a fast kernel");
    command
        .add_option("PROBLEM", options.check.problem_path,
                    "Defines Model and get_inputs, or is a folder with definition.json or task.yml")
        ->type_name("PATH")
        ->required();
    const auto take_folder = [&options](const std::string& folder) {
        if (folder.empty() || (fs::exists(folder) && !fs::is_directory(folder)))
            throw CLI::ValidationError("--out", "must be a folder, and '" + folder + "' is none");
        options.folder = folder;
    };
    command
        .add_option_function<std::string>(
            "--out", take_folder,
            "For the record and the kernel; an unfinished episode there goes on")
        ->type_name("FOLDER")
        ->required();
    add_model_options(command, *arguments);
    add_budget_options(command, options.budgets);
    command.add_option("--backend", options.backend, "cuda on a GPU by default, and else cpu")
        ->check(CLI::IsMember(backend_names()));
    command
        .add_option("--tools", options.tools, "Those to offer beside submit_kernel; all by default")
        ->type_name("NAME,...")
        ->delimiter(',')
        ->allow_extra_args(false);
    add_setting_flags(command, options.check, offered::by_optimize);
    command.add_flag("--json", arguments->json, "Print one JSON object, and nothing else");
    command.callback([arguments, &command, &exit_code] {
        arguments->options.model.api_is_default = command.count("--api") == 0;
        exit_code = exit_code_of(optimize(*arguments));
    });
}

}  // namespace warpjudge
