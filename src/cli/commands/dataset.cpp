#include <CLI/CLI.hpp>

#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/setting_flags.hpp"
#include "dataset/conversations.hpp"
#include "dataset/prompt_rows.hpp"
#include "display/terminal.hpp"
#include "language/language.hpp"
#include "scores/record.hpp"
#include "sweep/sweep_file.hpp"

namespace warpjudge {
namespace {

constexpr int dataset_summary_schema = 1;

struct DatasetArguments {
    std::string source;
    std::string out;
    bool json = false;
    dataset::PromptOptions prompts;
    dataset::EpisodeFilter filter;
};

CLI::App& add_dataset_kind(CLI::App& parent, const char* name, const char* help,
                           const char* source_help, DatasetArguments& arguments) {
    CLI::App& command = *parent.add_subcommand(name, help);
    command.add_option("SOURCE", arguments.source, source_help)->type_name("PATH")->required();
    command.add_option("--out", arguments.out, "Ends in .parquet or .jsonl, and is replaced")
        ->type_name("FILE")
        ->required();
    command.add_flag("--json", arguments.json, "Print one JSON object, and nothing else");
    return command;
}

template <class Take>
CLI::Option* add_dataset_list(CLI::App& command, const char* flag, const char* help, Take take) {
    return command.add_option_function<std::vector<std::string>>(flag, take, help)
        ->type_name("LIST")
        ->delimiter(',')
        ->allow_extra_args(false);
}

void add_prompt_options(CLI::App& command, dataset::PromptOptions& options) {
    sweep::Selection& selection = options.selection;
    add_dataset_list(command, "--levels", "Only these, as in 1,2", [&selection](const auto& texts) {
        for (const std::string& text : texts) {
            const std::optional<int> level = whole_number(text);
            if (!level) throw CLI::ValidationError("--levels", "'" + text + "' is no whole number");
            selection.levels.insert(*level);
        }
    });
    add_dataset_list(command, "--variants", "Only these; original by default",
                     [&selection](const auto& names) {
                         selection.variants = {names.begin(), names.end()};
                     });
    command.add_option("--backend", options.backend, "cuda on a GPU by default, and else cpu")
        ->check(CLI::IsMember(backend_names()));
    command
        .add_option("--hardware", options.hardware,
                    "Describes the judge's machine, if it is not this one: \"NVIDIA H100\"")
        ->type_name("TEXT");
    command.add_option("--data-source", options.data_source, "verl groups its metrics by it")
        ->type_name("NAME")
        ->capture_default_str();
    add_setting_flags(command, options.check, offered::by_optimize);
    // The others change no prompt, so they are for the reward to set.
    for (const Setting& setting : settings_offered(offered::by_optimize)) {
        if (setting.key != "device" &&
            std::ranges::count(dataset::stated_settings, setting.key) == 0)
            command.remove_option(command.get_option(setting.flag()));
    }
    command.get_option("--hardware")->excludes("--device");
}

void add_episode_filter(CLI::App& command, dataset::EpisodeFilter& filter) {
    add_dataset_list(command, "--outcome", "Only episodes that ended so; accepted by default",
                     [&filter](const auto& names) {
                         filter.outcomes = {names.begin(), names.end()};
                     })
        ->check(CLI::IsMember(dataset::outcome_names()));
    const auto take_speedup = [&filter](const std::string& text) {
        filter.min_speedup = parse_number<double>(text);
        if (!if_measured(filter.min_speedup))
            throw CLI::ValidationError("--min-speedup",
                                       "must be a positive number, not '" + text + "'");
    };
    command
        .add_option_function<std::string>("--min-speedup", take_speedup,
                                          "Only kernels that are surely this fast")
        ->type_name("NUMBER");
}

/// `write` gives the number of rows.
template <class Write>
void run_dataset_command(const DatasetArguments& arguments, const char* noun, Write write) {
    std::error_code absent;
    if (fs::equivalent(arguments.source, arguments.out, absent) || has_record_name(arguments.out))
        refuse(fmt::format("{} is the source, or has a record's name.", arguments.out),
               "Give --out another name.");
    std::vector<std::string> notes;
    const size_t rows = write(notes);
    if (arguments.json) {
        const OrderedJson summary{{"schema", dataset_summary_schema},
                                  {"file", arguments.out},
                                  {"rows", rows},
                                  {"notes", notes}};
        return print(dump(summary) + "\n");
    }
    for (const std::string& note : notes) print(note + "\n");
    print(fmt::format("Wrote {} to {}.\n", count_of(rows, noun), arguments.out));
}

}  // namespace

void add_dataset_command(CLI::App& app) {
    const auto arguments = std::make_shared<DatasetArguments>();
    CLI::App& parent = *app.add_subcommand("dataset", "Write prompts or episodes for a trainer");
    parent.require_subcommand(0, 1);
    parent.callback([&parent] {
        if (parent.get_subcommands().empty()) refuse("Name a kind: problems or episodes.");
    });

    CLI::App& problems =
        add_dataset_kind(parent, "problems", "Prompts that verl and TRL load",
                         "A problem, a folder or a table of them, or suite", *arguments);
    add_prompt_options(problems, arguments->prompts);
    problems.callback([arguments] {
        arguments->prompts.source = sweep::problems_named(arguments->source, "");
        run_dataset_command(*arguments, "prompt", [&](std::vector<std::string>& notes) {
            return dataset::write_prompts(arguments->prompts, arguments->out, notes);
        });
    });

    CLI::App& episodes =
        add_dataset_kind(parent, "episodes", "Conversations with their verdicts",
                         "A folder of runs or episodes, or one record", *arguments);
    add_episode_filter(episodes, arguments->filter);
    episodes.callback([arguments] {
        run_dataset_command(*arguments, "conversation", [&](std::vector<std::string>& notes) {
            return dataset::write_conversations(arguments->source, arguments->filter,
                                                arguments->out, notes);
        });
    });
}

}  // namespace warpjudge
