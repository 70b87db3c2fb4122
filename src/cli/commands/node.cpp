// What Ray runs for each judge of a cluster.

#include "cluster/node.hpp"

#include <CLI/CLI.hpp>

#include "cli/commands/commands.hpp"
#include "cli/commands/number_options.hpp"

namespace warpjudge {

void add_node_command(CLI::App& app) {
    const auto options = std::make_shared<cluster::NodeOptions>();
    CLI::App& command = *app.add_subcommand("node")->group("");  // which hides it
    command.add_option("--device", options->device);
    command.add_flag("--builds", options->builds);
    add_count_option(command, "--jobs", options->jobs, "");
    add_count_option(command, "--sharers", options->sharers, "");
    command.callback([options] { cluster::run_node(*options); });
}

}  // namespace warpjudge
