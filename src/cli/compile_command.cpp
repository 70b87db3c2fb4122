#include "cli/compile_command.hpp"

#include <CLI/CLI.hpp>

#include "cli/check_command.hpp"
#include "cli/commands.hpp"
#include "cli/progress_lines.hpp"
#include "display/disassembly_text.hpp"
#include "display/verdict_text.hpp"
#include "judge/judge.hpp"

namespace warpjudge {
namespace {

struct CompileArguments {
    CompileOptions options;
    bool json = false;
};

std::string compilation_to_text(const Verdict& verdict, const Terminal& terminal) {
    std::string text = builds_to_text(verdict, terminal);
    if (const auto& code = verdict.disassembly)
        text += "\n" + disassembly_summary(*code, terminal) + disassembly_listings(*code, terminal);
    return text;
}

Verdict compile_and_print(const CompileArguments& arguments) {
    Judge judge({.jobs = 1, .keep_warm = false});
    Verdict verdict;
    if (arguments.json) {
        Progress quiet;
        verdict = judge.compile(arguments.options, quiet);
    } else {
        ProgressLines lines(Terminal::of_stdout());
        verdict = judge.compile(arguments.options, lines);
    }
    print(arguments.json ? to_json_text(verdict) + "\n"
                         : compilation_to_text(verdict, Terminal::of_stdout()));
    return verdict;
}

}  // namespace

void add_compile_options(CLI::App& command, CompileOptions& options) {
    command.add_option("CANDIDATE", options.candidate_path, "Calls load_inline")
        ->type_name("FILE")
        ->required();
    command.add_option("--arch", options.architecture, "This machine's GPU by default, or sm_90")
        ->type_name("sm_NN");
    command
        .add_option("--problem", options.problem_path,
                    "If ModelNew builds, and needs its arguments")
        ->type_name("FILE");
    command.add_flag("--disassemble", options.disassemble,
                     "Show each kernel's instruction mix, SASS and PTX");
    add_build_options(command, options.timeout_s, options.build_timeout_s, options.stock_build);
}

void add_compile_command(CLI::App& app, int& exit_code) {
    const auto arguments = std::make_shared<CompileArguments>();
    CLI::App& command = *app.add_subcommand("compile", "Does the candidate build? Needs no GPU.");
    add_compile_options(command, arguments->options);
    command.add_flag("--json", arguments->json, "Print one JSON object, and nothing else");
    command.callback([arguments, &exit_code] {
        exit_code = exit_code_of(compile_and_print(*arguments).status());
    });
}

}  // namespace warpjudge
