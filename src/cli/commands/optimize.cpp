#include <utf8.h>

#include <CLI/CLI.hpp>

#include "agent/prompts.hpp"
#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/number_options.hpp"
#include "cli/commands/setting_flags.hpp"
#include "cli/episode_lines.hpp"
#include "cli/search_lines.hpp"
#include "store/refusal.hpp"

namespace warpjudge {
namespace {

constexpr size_t most_prompt_bytes = size_t{1} << 20;
constexpr size_t most_population = 64;
constexpr size_t most_attempt_turns = 1000;

struct OptimizeArguments {
    EpisodeOptions options;
    SearchShape shape;
    std::optional<std::string> start_path;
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

std::string read_prompt(const std::string& flag, const std::string& path) {
    const auto fault = [&](const std::string& what) {
        return CLI::ValidationError(flag, path + " " + what);
    };
    std::string text;
    try {
        text = read_file(path, most_prompt_bytes + 1);
    } catch (const std::system_error& error) {
        throw fault("cannot be read: " + error.code().message());
    }
    if (text.size() > most_prompt_bytes) throw fault("is larger than 1 MiB");
    if (!utf8::is_valid(text) || text.find('\0') != std::string::npos)
        throw fault("is not UTF-8 text");
    text = trim(replace_all(without_byte_order_mark(text), "\r\n", "\n"));
    if (text.empty()) throw fault("is empty");
    return text;
}

void add_prompt_options(CLI::App& command, EpisodeOptions& options) {
    const auto add = [&](const std::string& flag, std::optional<std::string>& text,
                         const std::string& help) {
        const auto take = [flag, &text](const std::string& path) {
            text = read_prompt(flag, path);
        };
        command.add_option_function<std::string>(flag, take, help)->type_name("FILE");
    };
    add("--prompt", options.prompt, "Your own instructions, added to the system prompt");
    add("--system-prompt", options.system_prompt, "Takes the place of warpjudge's");
    command
        .add_flag("--plain-text", options.plain_text,
                  "For a model without tools: the kernel in each reply is profiled")
        ->excludes("--tools");
}

void add_search_options(CLI::App& command, OptimizeArguments& arguments) {
    add_count_option(command, "--population", arguments.shape.population,
                     "Search, with so many attempts at once; the budgets are for all of them");
    command.add_option("--start", arguments.start_path, "Search from this kernel")
        ->type_name("FILE");
    add_count_option(command, "--attempt-turns", arguments.shape.attempt_turns,
                     "Of each attempt in a search; 4 by default");
}

/// The last verdict of an episode or a search, or one that says why there is none.
template <class Work>
Verdict closing_verdict(const Work& work, const std::string& refusal) {
    if (work.ending && work.ending->verdict) return *work.ending->verdict;
    Verdict verdict;
    if (work.ending) {
        verdict.add({codes::no_model_new, trim("The model wrote no kernel. " + refusal)});
    } else {
        const Pause& pause = work.pause.value();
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

OrderedJson search_json(const SearchRecord& record, const fs::path& folder) {
    const bool is_accepted = record.outcome() == name_of(Status::accepted);
    const SearchCost cost = record.cost();
    return {
        {"outcome", record.outcome()},
        {"reason", record.ending ? OrderedJson(name_of(record.ending->reason)) : OrderedJson()},
        {"kernel", record.ranking().empty() ? OrderedJson()
                                            : OrderedJson((folder / kernel_file_name).string())},
        {"record", (folder / search_file_name).string()},
        {"best_attempt", is_accepted ? OrderedJson(record.ending->attempt) : OrderedJson()},
        {"attempts", record.attempts.size() - 1},
        {"turns", cost.turns},
        {"tool_calls", cost.tool_calls},
        {"tokens", cost.tokens},
        {"time_s", cost.time_s}};
}

Status optimize_in_one_episode(const OptimizeArguments& arguments) {
    const EpisodeOptions& options = arguments.options;
    const Episode episode = [&] {
        Judge judge({.jobs = 1});
        const auto listener =
            arguments.json ? std::make_unique<EpisodeListener>()
                           : std::make_unique<EpisodeLines>(Terminal::of_stdout(), options.budgets);
        return play_episode(judge, options, *listener);
    }();
    const Verdict verdict = closing_verdict(episode, refusal_in(episode));
    OrderedJson json = stored(verdict);
    json["episode"] = episode_json(episode, options.folder);
    print(arguments.json ? dump(json) + "\n"
                         : summary_of(episode, options.folder, Terminal::of_stdout()));
    return verdict.status;
}

Status optimize_by_search(const OptimizeArguments& arguments) {
    const EpisodeOptions& options = arguments.options;
    const SearchRecord record = [&] {
        Judge judge({.jobs = std::min(arguments.shape.population, default_jobs())});
        RealServices services(judge);
        const auto listener =
            arguments.json ? std::make_unique<SearchListener>()
                           : std::make_unique<SearchLines>(Terminal::of_stdout(), options.budgets);
        return run_search(services, {options, arguments.shape, arguments.start_path}, *listener);
    }();
    const Verdict verdict = closing_verdict(record, "");
    OrderedJson json = stored(verdict);
    json["search"] = search_json(record, options.folder);
    print(arguments.json ? dump(json) + "\n"
                         : summary_of(record, options.folder, Terminal::of_stdout()));
    return verdict.status;
}

/// Whether it is a search. If so, the budgets that were not given become a search's.
bool settle_search_options(const CLI::App& command, OptimizeArguments& arguments) {
    const bool is_search = command.count("--population") > 0 || arguments.start_path;
    const fs::path& folder = arguments.options.folder;
    if (fs::exists(folder / (is_search ? episode_file_name : search_file_name))) {
        refuse(fmt::format("{} holds {}.", folder.string(),
                           is_search ? "an episode, and not a search" : "a search"),
               "Repeat its options to go on with it, or name another folder.");
    }
    if (!is_search) {
        if (command.count("--attempt-turns") > 0)
            refuse("--attempt-turns needs --population or --start.");
        return false;
    }
    if (arguments.shape.population > most_population)
        refuse(fmt::format("--population may be at most {}.", most_population));
    if (arguments.shape.attempt_turns > most_attempt_turns)
        refuse(fmt::format("--attempt-turns may be at most {}.", most_attempt_turns));
    EpisodeBudgets& budgets = arguments.options.budgets;
    if (command.count("--max-turns") == 0) budgets.turns = default_turns(arguments.shape);
    if (command.count("--max-tool-calls") == 0)
        budgets.tool_calls = default_tool_calls(budgets.turns);
    return true;
}

Status optimize(const CLI::App& command, OptimizeArguments& arguments) {
    const bool is_search = settle_search_options(command, arguments);
    ModelSettings& model = arguments.options.model;
    model.api_is_default = command.count("--api") == 0;
    try {
        model.api_key = take_api_key(model.api, arguments.key_variable, model.base_url);
        return is_search ? optimize_by_search(arguments) : optimize_in_one_episode(arguments);
    } catch (const std::invalid_argument& error) {
        throw Rejection{{codes::usage, error.what()}};
    } catch (const RecordBusy& error) {
        refuse(error.what(), "Wait for it, or name another folder.");
    } catch (const UnreadableRecord& error) {
        refuse(error.what(), is_search
                                 ? "Mend it, or name another folder."
                                 : "Cut the record off before that line, or name another folder.");
    }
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
            "--out", take_folder, "For the record and the kernel; unfinished work there goes on")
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
    add_prompt_options(command, options);
    add_search_options(command, *arguments);
    add_setting_flags(command, options.check, offered::by_optimize);
    command.add_flag("--json", arguments->json, "Print one JSON object, and nothing else");
    command.callback([arguments, &command, &exit_code] {
        exit_code = exit_code_of(optimize(command, *arguments));
    });
}

}  // namespace warpjudge
