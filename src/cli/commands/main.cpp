#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <csignal>
#include <cstdio>
#include <span>
#include <sstream>

#include "base/text.hpp"
#include "base/wait.hpp"
#include "cli/commands/commands.hpp"
#include "display/terminal.hpp"
#include "verdict/verdict.hpp"

namespace warpjudge {
namespace {

void complain(const std::string& message) {
    std::fputs(printable("warpjudge: " + message + "\n").c_str(), stderr);
}

/// Makes writing to a closed pipe or descriptor fail like writing to a full disk.
void expose_closed_output() {
    std::signal(SIGPIPE, [](int) {});  // not SIG_IGN, which workers and compilers would inherit
    // Otherwise the next file to be opened would take the descriptor's number, and our output.
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
    }
}

int unless_output_was_lost(int exit_code) {
    const std::optional<std::string> lost = lost_output();
    if (lost) complain(*lost);
    return lost || std::ferror(stderr) != 0 ? exit_code_of(Status::judge_error) : exit_code;
}

/// Ends a run that has no verdict of its own. Whoever asked for JSON still gets it.
int fail(const Finding& finding, std::span<char*> arguments) {
    const auto is_json_flag = [](std::string_view word) { return word == "--json"; };
    if (std::any_of(arguments.begin(), arguments.end(), is_json_flag)) {
        Verdict verdict;
        verdict.add(finding);
        print(to_json_text(verdict) + "\n");
    } else {
        complain(finding.message + "\n" + finding.fix);
    }
    return exit_code_of(finding.status);
}

std::string command_names(const CLI::App& app) {
    const auto is_shown = [](const CLI::App* command) { return !command->get_group().empty(); };
    std::vector<std::string> names;
    for (const CLI::App* command : app.get_subcommands(is_shown))
        names.push_back(command->get_name());
    return fmt::to_string(fmt::join(names, ", "));
}

int run(std::span<char*> arguments) {
    int exit_code = 0;
    CLI::App app("A judge and workbench for GPU kernels.", "warpjudge");
    app.set_version_flag("--version", "warpjudge " WARPJUDGE_VERSION);
    app.footer(
        "Exit codes: 0 accepted, 1 the candidate's fault, 2 bad input, 3 bad problem, 4 judge "
        "error.");
    app.require_subcommand(0, 1);
    add_check_command(app, exit_code);
    add_profile_command(app, exit_code);
    add_compile_command(app, exit_code);
    add_audit_command(app, exit_code);
    add_lint_command(app, exit_code);
    add_init_command(app);
    add_capture_command(app, exit_code);
    add_tune_command(app, exit_code);
    add_optimize_command(app, exit_code);
    add_export_command(app, exit_code);
    add_serve_command(app, exit_code);
    add_sweep_command(app, exit_code);
    add_rejudge_command(app, exit_code);
    add_report_command(app, exit_code);
    add_dataset_command(app);
    add_doctor_command(app, exit_code);
    add_node_command(app);
    add_requests_command(app);
    add_source_command(app);
    try {
        app.parse(static_cast<int>(arguments.size()), arguments.data());
    } catch (const CLI::Success& help_or_version) {
        std::ostringstream text;
        app.exit(help_or_version, text);
        print(text.str());
        return 0;
    } catch (const CLI::ParseError& error) {
        return fail({codes::usage, error.what()}, arguments);
    } catch (const Rejection& rejection) {
        return fail(rejection.finding, arguments);
    } catch (const std::exception& error) {
        return fail({codes::judge_failed, error.what()}, arguments);
    }
    if (app.get_subcommands().empty())
        return fail({codes::usage, "Name a command: " + command_names(app) + "."}, arguments);
    return exit_code;
}

}  // namespace
}  // namespace warpjudge

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): only without memory
    warpjudge::turn_signals_into_exceptions();
    warpjudge::expose_closed_output();
    try {
        return warpjudge::unless_output_was_lost(warpjudge::run({argv, static_cast<size_t>(argc)}));
    } catch (const warpjudge::Interrupted& interrupted) {
        // Every worker is gone by now. Dying of the signal tells a calling script to stop too.
        std::signal(interrupted.signal, SIG_DFL);
        return std::raise(interrupted.signal);
    }
}
