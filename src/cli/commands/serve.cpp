#include "serve/serve.hpp"

#include <CLI/CLI.hpp>

#include "agent/terms.hpp"
#include "cli/commands/cluster_options.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/setting_flags.hpp"
#include "cluster/service_engine.hpp"

namespace warpjudge {
namespace {

void add_http_options(CLI::App& command, ServeOptions& options, CLI::Option* mcp) {
    const auto add = [&](const char* name, auto& value, const char* type, const char* help) {
        return command.add_option(name, value, help)
            ->type_name(type)
            ->capture_default_str()
            ->excludes(mcp);
    };
    add("--host", options.host, "ADDRESS", "Any but loopback needs a token in WARPJUDGE_TOKEN");
    add("--port", options.port, "NUMBER", "0 takes a free one");
    add("--queue", options.queue, "NUMBER", "How many jobs may wait")
        ->check(CLI::Range(0, 1'000'000));
    add("--group-lifetime", options.group_lifetime_s, "SECONDS",
        "How long an idle group keeps its seed")
        ->check(CLI::PositiveNumber);
    add("--state", options.state, "DIR", "Where jobs are kept, so that they outlive the process");
    // For Python's client, whose own service must not outlive it.
    command.add_flag("--end-with-input", options.ends_with_input)->group("");
}

}  // namespace

void add_serve_command(CLI::App& app, int& /*exit_code*/) {
    const auto options = std::make_shared<ServeOptions>();
    CheckOptions& defaults = options->rules.defaults;
    CLI::App& command = *app.add_subcommand("serve", "Offer a warm judge over HTTP, or over MCP");
    CLI::Option* mcp =
        command.add_flag("--mcp")->description("Speak MCP on stdin and stdout, to a coding agent");
    command.add_option("--problem", defaults.problem_path, "For tool calls that name none")
        ->type_name("FILE")
        ->needs(mcp);
    add_http_options(command, *options, mcp);
    command.add_option("--jobs", options->jobs, "How many verdicts go on at once in a judge")
        ->type_name("NUMBER")
        ->check(CLI::Range(1, 1024));
    command.add_option("--max-body", options->most_body_mib, "The largest request")
        ->type_name("MIB")
        ->check(CLI::Range(1, 1024))
        ->capture_default_str();
    add_setting_flags(command, defaults, offered::by_serve);
    const auto engine = std::make_shared<std::string>("local");
    command.add_option("--engine", *engine, "Where the verdicts are made")
        ->check(CLI::IsMember({"local", "ray"}))
        ->capture_default_str()
        ->excludes(mcp);
    const auto ray = std::make_shared<cluster::ClusterOptions>();
    add_cluster_options(command, *ray);
    command.callback([&command, options, mcp, engine, ray] {
        check_cluster_options(command, *engine);
        hold_baselines(options->rules.defaults);
        if (*mcp) return serve_mcp(*options);
        if (*engine == "local") return serve_http(*options, start_local_engine);
        serve_http(*options, std::bind_front(cluster::start_service_engine, *ray));
    });
}

}  // namespace warpjudge
