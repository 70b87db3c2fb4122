#include "capture/capture.hpp"

#include <CLI/CLI.hpp>

#include "cli/commands/commands.hpp"
#include "cli/commands/number_options.hpp"
#include "cli/progress_lines.hpp"

namespace warpjudge {
namespace {

struct CaptureArguments {
    CaptureOptions options;
    bool json = false;
};

int run_capture(const CaptureArguments& arguments) {
    const Terminal terminal = Terminal::of_stdout();
    Progress quiet;
    std::optional<ProgressLines> lines;
    const Capture capture =
        capture_model(arguments.options, arguments.json ? quiet : lines.emplace(terminal));
    print(arguments.json ? dump(stored(capture)) + "\n" : capture_to_text(capture, terminal));
    return capture.problem_count() > 0 ? 0 : exit_code_of(Status::bad_problem);
}

}  // namespace

void add_capture_command(CLI::App& app, int& exit_code) {
    const auto arguments = std::make_shared<CaptureArguments>();
    CaptureOptions& options = arguments->options;
    CLI::App& command = *app.add_subcommand(
        "capture", "Which modules of a model deserve a kernel? Write problems for them");
    command
        .add_option("FUNCTION", options.function,
                    "Returns (model, arguments) or (model, arguments, keywords)")
        ->type_name("FILE.py:FUNCTION")
        ->required();
    command.add_option("--out", options.folder, "The problems go into DIR/problems")
        ->type_name("DIR")
        ->required();
    command.add_option("--device", options.device, "auto, cpu, cuda or cuda:N")
        ->capture_default_str();
    add_count_option(command, "--top", options.top, "How many problems to write")
        ->default_str(std::to_string(options.top));
    add_count_option(command, "--depth", options.depth,
                     "The levels of modules that a problem may hold; 0 for none", 0)
        ->default_str(std::to_string(options.depth));
    add_seconds_option(command, "--timing-budget", options.timing_budget_s,
                       "How long the model is timed")
        ->capture_default_str();
    command.add_flag("--keep-modes", options.keeps_modes, "Do not put the model into eval mode");
    command.add_flag("--json", arguments->json, "Print one JSON object, and nothing else");
    command.callback([arguments, &exit_code] { exit_code = run_capture(*arguments); });
}

}  // namespace warpjudge
