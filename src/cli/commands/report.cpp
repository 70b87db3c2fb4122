#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "display/terminal.hpp"
#include "report/report.hpp"
#include "scores/details.hpp"
#include "scores/export.hpp"
#include "scores/table.hpp"
#include "verdict/codes.hpp"

namespace warpjudge {
namespace {

struct ReportArguments {
    std::string path;
    std::string out;
    ReportOptions options;
    bool by_problem = false;
    bool json = false;
};

[[noreturn]] void refuse_report_input(std::string message) {
    throw Rejection{
        {codes::unreadable_file, std::move(message),
         "Give a run's folder, an episode, a verdict's JSON or a PopcornBench trajectory."}};
}

ScoredRun read_and_write_report(const ReportArguments& arguments) {
    std::error_code error;
    if (!fs::exists(fs::status(arguments.path, error)))
        refuse_report_input(fmt::format("{} cannot be read: {}.", arguments.path, error.message()));
    const RunFiles files = find_records(arguments.path);
    if (arguments.out.empty() || (files.records.empty() && !files.planned))
        return {read_run(files, arguments.options.against), arguments.options.versus};
    try {
        return write_report(files, arguments.out, arguments.options);
    } catch (const std::system_error& failure) {
        const bool is_full = failure.code().value() == ENOSPC || failure.code().value() == EDQUOT;
        const bool is_taken = failure.code().value() == EEXIST || failure.code().value() == ENOTDIR;
        throw Rejection{{is_taken ? codes::usage : codes::judge_failed,
                         fmt::format("The report cannot be written: {}.", failure.what()),
                         is_full ? "Free some space." : "Give --out another folder."}};
    }
}

void run_report(const ReportArguments& arguments) {
    const auto [run, scores, comparisons] = read_and_write_report(arguments);
    if (run.episodes.empty() && !run.planned) {
        refuse_report_input(fmt::format("{} holds no record that can be read.{}{}", arguments.path,
                                        run.skipped.empty() ? "" : "\n",
                                        fmt::join(run.skipped, "\n")));
    }
    if (arguments.json) return print(dump(to_json(run, scores, comparisons)) + "\n");
    for (const std::string& complaint : run.skipped) fmt::print(stderr, "Skipped: {}\n", complaint);
    if (run.planned)
        print(
            fmt::format("{} of {} done\n", scores.tally.done(), count_of(*run.planned, "episode")));
    print(to_text(scores) + details_text(scores, comparisons));
    if (arguments.by_problem) print(problems_text(scores.models));
    if (!arguments.out.empty())
        print(fmt::format("Wrote {}\n",
                          printable((fs::path(arguments.out) / "index.html").string())));
}

}  // namespace

void add_report_command(CLI::App& app, int& /*exit_code*/) {
    const auto arguments = std::make_shared<ReportArguments>();
    CLI::App& command =
        *app.add_subcommand("report", "How did a run go? Scores, and pages to read.");
    command
        .add_option("PATH", arguments->path,
                    "A run's folder, an episode, a verdict's JSON or a PopcornBench trajectory")
        ->type_name("PATH")
        ->required();
    command.add_option("--out", arguments->out, "Write pages, figures, CSV and JSON here")
        ->type_name("DIR");
    command
        .add_option("--against", arguments->options.against,
                    "The opponent to score by: best, reference, or a baseline's name")
        ->type_name("NAME")
        ->capture_default_str();
    command
        .add_option("--versus", arguments->options.versus,
                    "Compare each model with this one, in place of every pair")
        ->type_name("MODEL");
    command.add_flag("--by-problem", arguments->by_problem,
                     "Also print the table of problems by models");
    command.add_flag("--json", arguments->json, "Print one JSON object, and nothing else");
    command.callback([arguments] { run_report(*arguments); });
}

}  // namespace warpjudge
