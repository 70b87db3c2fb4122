#pragma once

#include <CLI/App.hpp>

#include "cli/commands/cluster_options.hpp"
#include "cli/commands/number_options.hpp"
#include "cli/commands/setting_flags.hpp"
#include "sweep/engine.hpp"

namespace warpjudge {

/// Those that `sweep` and `rejudge` share.
inline void add_engine_options(CLI::App& command, Settings& settings,
                               sweep::EngineOptions& options) {
    command
        .add_option("--device", options.device,
                    "cpu, cuda for all GPUs, or a list such as cuda:0,cuda:2")
        ->capture_default_str();
    add_setting_flags(command, settings, offered::by_runs);
    add_count_option(command, "--jobs", options.jobs, "Verdicts at once on each device");
    command.add_option("--engine", options.engine, "Where the work is done")
        ->check(CLI::IsMember({"local", "slurm", "ray"}))
        ->capture_default_str();
    add_count_option(command, "--tasks", options.slurm.tasks,
                     "Slurm: the most tasks, each with one GPU; 4 by default");
    command.add_option("--sbatch", options.slurm.options, "Slurm: as in --sbatch=--partition=gpu")
        ->type_name("OPTION")
        ->allow_extra_args(false);
    command.add_flag("--detach", options.detach, "Slurm: return once the job is submitted");
    add_cluster_options(command, options.ray);
    add_count_option(command, sweep::task_flag, options.one_of_tasks, "")->group("");
    command.add_flag("--dry-run", options.dry_run, "Say what would be done, and write nothing");
    command.add_flag("--json", options.json, "Print one JSON object, and nothing else");
    command.parse_complete_callback([&command, &options] {
        for (const char* flag : {"--tasks", "--sbatch", "--detach"}) {
            if (command.count(flag) > 0 && options.engine != "slurm")
                throw CLI::ValidationError(flag, "needs --engine slurm");
        }
        check_cluster_options(command, options.engine);
    });
}

}  // namespace warpjudge
