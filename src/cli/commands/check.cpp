#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/setting_flags.hpp"
#include "cli/file_watch.hpp"
#include "cli/progress_lines.hpp"
#include "display/verdict_text.hpp"
#include "judge/trace.hpp"

namespace warpjudge {
namespace {

struct CheckArguments {
    CheckOptions options;
    bool json = false;
    bool watch = false;
};

/// Gets a verdict from `judge`, and prints it.
Verdict report(const CheckArguments& arguments,
               const std::function<Verdict(const CheckOptions&, Progress&)>& judge) {
    const CheckOptions& options = arguments.options;
    Verdict verdict;
    if (arguments.json) {
        Progress quiet;
        verdict = judge(options, quiet);
        print(to_json_text(verdict) + "\n");
    } else {
        const Terminal terminal = Terminal::of_stdout();
        print(fmt::format(
            "{} against {}{}\n", terminal.paint(Tone::strong, options.candidate_path),
            options.problem_path,
            options.precision == declared_precision ? "" : ", in " + options.precision));
        ProgressLines lines(terminal);
        verdict = judge(options, lines);
        print(to_text(verdict, terminal));
    }
    for (const Finding& finding : verdict.findings) {
        if (finding.is(codes::failure_unsaved)) note_lost_output(finding.message);
    }
    return verdict;
}

/// Ends only by Interrupted, on an option that no save can mend, or when its output is lost.
Status watch(const CheckArguments& arguments) {
    Judge judge({.jobs = 1});
    FileWatch files;
    std::set<std::string> paths;
    const auto judge_noting_files = [&](const CheckOptions& options, Progress& progress) {
        // Those of earlier verdicts stay, as one that fails early does not get to read them.
        paths.insert({options.problem_path, options.candidate_path});
        CheckOptions noting = options;
        noting.on_file_read = [&](const std::string& path) { paths.insert(path); };
        return check_and_trace(judge, noting, progress);
    };
    const auto say = [&](const std::string& text) {
        if (!arguments.json) print(Terminal::of_stdout().paint(Tone::faint, text) + "\n");
    };
    while (true) {
        files.begin_work();
        const Verdict verdict = report(arguments, judge_noting_files);
        if (verdict.error().is(codes::usage) || lost_output()) return verdict.status;
        files.end_work(paths);
        say("\nWatching " + count_of(paths.size(), "file") + ". Ctrl-C ends it.");
        say(printable(files.await_save()) + " was saved.\n");
    }
}

}  // namespace

void add_check_command(CLI::App& app, int& exit_code) {
    const auto arguments = std::make_shared<CheckArguments>();
    CLI::App& command = *app.add_subcommand("check", "Is the candidate right, and how fast is it?");
    add_check_options(command, arguments->options);
    command.add_flag("--watch", arguments->watch, "Judge again whenever one of its files is saved");
    command.add_flag("--json", arguments->json, "Print one JSON object, and nothing else");
    command.callback([arguments, &exit_code] {
        const auto once = [](const CheckOptions& options, Progress& progress) {
            Judge judge({.jobs = 1, .keep_warm = false});
            return check_and_trace(judge, options, progress);
        };
        exit_code =
            exit_code_of(arguments->watch ? watch(*arguments) : report(*arguments, once).status);
    });
}

}  // namespace warpjudge
