#pragma once

#include <CLI/App.hpp>

#include "cli/check_command.hpp"
#include "cli/number_options.hpp"
#include "sweep/engine.hpp"

namespace warpjudge {

/// How far each of a run's verdicts goes.
inline void add_scope_options(CLI::App& command, CheckOptions& check) {
    add_stress_option(command, check);
    command.add_flag("--no-timing", check.no_timing, "Only say which are right");
}

/// Those that `sweep` and `rejudge` share. The command must have `--device` already.
inline void add_engine_options(CLI::App& command, sweep::EngineOptions& options) {
    command.get_option("--device")
        ->description("cpu, cuda for all GPUs, or a list such as cuda:0,cuda:2");
    add_count_option(command, "--jobs", options.jobs, "Verdicts at once on each device");
    command.add_option("--engine", options.engine, "Where the work is done")
        ->check(CLI::IsMember({"local", "slurm"}))
        ->capture_default_str();
    add_count_option(command, "--tasks", options.slurm.tasks,
                     "Slurm: the most tasks, each with one GPU; 4 by default");
    command.add_option("--sbatch", options.slurm.options, "Slurm: as in --sbatch=--partition=gpu")
        ->type_name("OPTION")
        ->allow_extra_args(false);
    command.add_flag("--detach", options.detach, "Slurm: return once the job is submitted");
    add_count_option(command, sweep::task_flag, options.one_of_tasks, "")->group("");
    command.add_flag("--dry-run", options.dry_run, "Say what would be done, and write nothing");
    command.add_flag("--json", options.json, "Print one JSON object, and nothing else");
    command.parse_complete_callback([&command, &options] {
        for (const char* flag : {"--tasks", "--sbatch", "--detach"}) {
            if (command.count(flag) > 0 && options.engine != "slurm")
                throw CLI::ValidationError(flag, "needs --engine slurm");
        }
    });
}

}  // namespace warpjudge
