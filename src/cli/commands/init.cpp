#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "base/json.hpp"
#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "display/terminal.hpp"
#include "init/scaffold.hpp"

namespace warpjudge {
namespace {

struct InitArguments {
    InitOptions options;
    bool json = false;
};

std::string for_shell(const fs::path& path) {
    const std::string text = path;
    const bool plain = text.find_first_of(" '\"$&;()<>|*?\\`") == std::string::npos;
    return plain ? text : "'" + replace_all(text, "'", "'\\''") + "'";
}

void print_scaffold(const Scaffold& scaffold, bool json) {
    if (json) {
        print(dump(nlohmann::ordered_json{{"schema", 1},
                                          {"problem", scaffold.problem.string()},
                                          {"candidate", scaffold.candidate.string()},
                                          {"kernel", scaffold.kernel.string()},
                                          {"guesses", scaffold.guesses}}) +
              "\n");
        return;
    }
    const Terminal terminal = Terminal::of_stdout();
    print(
        fmt::format("Wrote {} and {}.\n", scaffold.problem.string(), scaffold.candidate.string()));
    for (const std::string& guess : scaffold.guesses)
        print(terminal.paint(Tone::caution, guess + " Look it over.") + "\n");
    print(
        fmt::format("\nEdit {}, and have each save judged:\n\n  warpjudge check {} {} --watch{}\n",
                    terminal.paint(Tone::strong, scaffold.kernel.string()),
                    for_shell(scaffold.problem), for_shell(scaffold.candidate),
                    scaffold.kernel.extension() == ".cu" ? "" : " --device cpu"));
}

}  // namespace

void add_init_command(CLI::App& app) {
    const auto arguments = std::make_shared<InitArguments>();
    InitOptions& options = arguments->options;
    CLI::App& command = *app.add_subcommand(
        "init", "Write a problem and a candidate around your function and kernel");
    command
        .add_option("FUNCTION", options.function,
                    "The PyTorch function or module class that is the reference")
        ->type_name("FILE.py:NAME")
        ->required();
    command
        .add_option("KERNEL", options.kernel,
                    "A .cu file, or C++ for the CPU; a new one by default")
        ->type_name("FILE");
    command
        .add_option("--input", options.inputs,
                    "Once for each argument: 4x16:bfloat16, 64:int64:1000, 0.5, eps=1e-6")
        ->allow_extra_args(false);
    command
        .add_option("--init", options.constructor,
                    "Likewise for a class's constructor: 4096, bias=False")
        ->allow_extra_args(false);
    command
        .add_option("--entry", options.entry,
                    "The function to call, if the kernel file has several")
        ->type_name("NAME");
    command.add_option("--out", options.folder, "Where to write")
        ->type_name("DIR")
        ->capture_default_str();
    command.add_flag("--json", arguments->json, "Print one JSON object, and nothing else");
    command.callback([arguments] {
        try {
            print_scaffold(write_scaffold(arguments->options), arguments->json);
        } catch (const CannotInit& error) {
            throw CLI::ValidationError(error.what());
        }
    });
}

}  // namespace warpjudge
