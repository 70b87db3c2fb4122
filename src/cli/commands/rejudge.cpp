#include <CLI/CLI.hpp>

#include "cli/commands/commands.hpp"
#include "cli/commands/engine_options.hpp"
#include "cli/commands/setting_flags.hpp"
#include "sweep/rejudge.hpp"
#include "sweep/sweep_file.hpp"

namespace warpjudge {
namespace {

constexpr int most_numbers_in_a_range = 100000;

struct RejudgeArguments {
    sweep::RejudgeOptions options;
    std::string problems;
    sweep::EngineOptions engine;
};

void add_rejudge_filter(CLI::App& command, const std::string& flag, std::set<int>& numbers,
                        const std::string& help) {
    const auto take = [flag, &numbers](const std::vector<std::string>& texts) {
        for (const std::string& text : texts) {
            const size_t dash = text.find('-');
            const std::optional<int> first = whole_number(text.substr(0, dash));
            const std::optional<int> last =
                dash == std::string::npos ? first : whole_number(text.substr(dash + 1));
            if (!first || last < first || *last - *first >= most_numbers_in_a_range) {
                throw CLI::ValidationError(
                    flag, "'" + text + "' is no whole number, or range such as 1-50");
            }
            for (int step = 0; step <= *last - *first; ++step) numbers.insert(*first + step);
        }
    };
    command.add_option_function<std::vector<std::string>>(flag, take, help)
        ->type_name("NUMBER,...")
        ->delimiter(',')
        ->allow_extra_args(false);
}

}  // namespace

void add_rejudge_command(CLI::App& app, int& exit_code) {
    const auto arguments = std::make_shared<RejudgeArguments>();
    sweep::RejudgeOptions& options = arguments->options;
    CLI::App& command = *app.add_subcommand("rejudge", "Judge another benchmark's run again");
    command.footer("Run the same command again to finish what is missing.");
    command.add_option("RUN_DIR", options.run, "It is only read")->type_name("FOLDER")->required();
    command.add_option("--problems", arguments->problems, "Holds level1, level2 and so on")
        ->type_name("FOLDER")
        ->required();
    command.add_option("--out", options.out, "For the verdicts, and eval_results.json")
        ->type_name("FOLDER")
        ->required();
    add_rejudge_filter(command, "--levels", options.levels,
                       "Only these levels. One also serves files that name none.");
    add_rejudge_filter(command, "--ids", options.ids,
                       "Only these problems, as in 3,10-20. One with no sample fails.");
    command.add_option("--variant", options.variant, "Of the problems, if the run does not tell")
        ->type_name("NAME");
    add_engine_options(command, options.check, arguments->engine);
    command.get_option("--precision")->description("By default the run's own")->default_str("");
    command.callback([&command, arguments, &options, &exit_code] {
        options.problems = sweep::problems_named(arguments->problems, "");
        options.takes_recorded_precision = command.count("--precision") == 0;
        exit_code = sweep::rejudge(options, arguments->engine);
    });
}

}  // namespace warpjudge
