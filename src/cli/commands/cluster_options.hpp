#pragma once

#include <CLI/App.hpp>

#include "cli/commands/number_options.hpp"
#include "cluster/cluster.hpp"

namespace warpjudge {

/// Those that only `--engine ray` takes.
inline void add_cluster_options(CLI::App& command, cluster::ClusterOptions& options) {
    add_count_option(command, "--judges", options.judges,
                     "Ray: how many, each with one GPU; by default one for each that is free");
    command.add_option("--node-label", options.labels, "Ray: only on nodes with this label")
        ->type_name("KEY=VALUE")
        ->allow_extra_args(false)
        ->check([](const std::string& label) {
            const size_t sign = label.find('=');
            const bool is_pair = sign != std::string::npos && sign > 0 && sign + 1 < label.size();
            return is_pair ? "" : "must be KEY=VALUE, not '" + label + "'";
        });
}

/// Throws CLI::ValidationError if one of them was given for another engine.
inline void check_cluster_options(const CLI::App& command, const std::string& engine) {
    for (const char* flag : {"--judges", "--node-label"}) {
        if (command.count(flag) > 0 && engine != "ray")
            throw CLI::ValidationError(flag, "needs --engine ray");
    }
}

}  // namespace warpjudge
