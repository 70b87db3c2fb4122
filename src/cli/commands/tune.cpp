#include "tune/tune.hpp"

#include <CLI/CLI.hpp>

#include "cli/commands/commands.hpp"
#include "cli/commands/setting_flags.hpp"
#include "cli/running_line.hpp"
#include "display/verdict_text.hpp"
#include "tune/tuning_text.hpp"

namespace warpjudge {
namespace {

struct TuneArguments {
    TuneOptions options;
    std::string out;
    size_t jobs = default_jobs();
    bool json = false;
};

class TuningLine final : public Progress {
  public:
    explicit TuningLine(Terminal terminal) : line_(terminal) {}
    ~TuningLine() override { line_.replace_with(""); }

    void working(const std::string& stage, const std::string& activity) override {
        line_.show(stage, activity);
    }

  private:
    RunningLine line_;
};

/// Before any work is done that would then be lost.
void require_place_for_winner(const TuneArguments& arguments) {
    const fs::path out = fs::absolute(arguments.out);
    std::error_code absent;
    if (!fs::is_directory(out.parent_path(), absent) || fs::is_directory(out, absent))
        refuse(fmt::format("--out must be a file in a folder that exists, and {} is not.",
                           arguments.out));
    if (!fs::exists(out, absent)) return;
    if (!contains(read_file(out), "TUNE")) {
        refuse(fmt::format("{} is no kernel with TUNE, and would be overwritten.", arguments.out),
               "Remove it, or choose another name for --out.");
    }
}

Status run_tuning(const TuneArguments& arguments) {
    require_place_for_winner(arguments);
    const Terminal terminal = arguments.json ? Terminal() : Terminal::of_stdout();
    Judge judge({.jobs = arguments.jobs});
    const Tuning tuning = [&] {
        TuningLine line(terminal);
        return tune(judge, arguments.options, line);
    }();
    if (arguments.json) {
        print(dump(to_stored(tuning)) + "\n");
    } else {
        print(to_text(tuning, terminal) + to_text(tuning.verdict, terminal));
    }
    if (!tuning.source) return tuning.verdict.status;
    try {
        publish_file(arguments.out, *tuning.source);
        if (!arguments.json)
            print(
                fmt::format("Tuned in {:.0f} s, and wrote {}.\n", tuning.elapsed_s, arguments.out));
    } catch (const std::system_error& error) {
        note_lost_output(error.what());
    }
    return tuning.verdict.status;
}

}  // namespace

void add_tune_command(CLI::App& app, int& exit_code) {
    constexpr size_t most_configurations = 4096;
    constexpr size_t most_jobs = 64;
    const auto arguments = std::make_shared<TuneArguments>();
    TuneOptions& options = arguments->options;
    CLI::App& command =
        *app.add_subcommand("tune", "Which of the values in the candidate's TUNE are the fastest?");
    add_check_options(command, options.check);
    for (const char* flag : {"--no-timing", "--save-failure", "--trace"})
        command.remove_option(command.get_option(flag));
    command.add_option("--out", arguments->out, "Gets the candidate with the best values")
        ->type_name("FILE")
        ->required();
    command.add_flag("--per-workload", options.per_workload,
                     "Use other values on the workloads where they are faster");
    command.add_option("--most", options.most_configurations, "A larger grid is sampled")
        ->check(CLI::Range(size_t{1}, most_configurations))
        ->capture_default_str();
    command.add_option("--jobs", arguments->jobs, "How many are built and checked at once")
        ->check(CLI::Range(size_t{1}, most_jobs))
        ->capture_default_str();
    command.add_flag("--json", arguments->json, "Print one JSON object, and nothing else");
    command.callback([arguments, &exit_code] { exit_code = exit_code_of(run_tuning(*arguments)); });
}

}  // namespace warpjudge
