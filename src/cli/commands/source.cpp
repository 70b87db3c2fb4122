// For Python's `read_source`: prints a problem or a solution as the text that a service takes.

#include "problem/source.hpp"

#include <CLI/CLI.hpp>

#include "cli/commands/commands.hpp"
#include "display/terminal.hpp"

namespace warpjudge {

void add_source_command(CLI::App& app) {
    const auto path = std::make_shared<std::string>();
    CLI::App& command = *app.add_subcommand("source")->group("");  // which hides it
    command.add_option("PATH", *path)->required();
    command.callback([path] { print(SourceFiles().read(*path).source.text); });
}

}  // namespace warpjudge
