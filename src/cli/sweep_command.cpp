#include <CLI/CLI.hpp>

#include "cli/check_command.hpp"
#include "cli/commands.hpp"
#include "cli/engine_options.hpp"
#include "sweep/sweep_plan.hpp"

namespace warpjudge {
namespace {

constexpr const char* sweep_footer =
    R"(A whole file, where "suite" may also be a folder of problems:

  problems = "suite"
  samples = 2

  [[models]]
  name = "my-model"
  base_url = "http://localhost:8000/v1"

PopcornBench's files load too. An option that is given here overrules the file.
Run the same command again to finish what is missing.)";

struct SweepArguments {
    std::string file;
    std::optional<std::string> out;
    std::optional<std::string> problems;
    CheckOptions check;
    sweep::EngineOptions engine;
};

void overrule_sweep_file(const CLI::App& command, const CheckOptions& given, CheckOptions& check) {
    const auto take = [&](const char* flag, auto member) {
        if (command.count(flag) > 0) check.*member = given.*member;
    };
    take("--precision", &CheckOptions::precision);
    take("--tolerance", &CheckOptions::tolerance);
    take("--timeout", &CheckOptions::timeout_s);
    take("--build-timeout", &CheckOptions::build_timeout_s);
    take("--stock-build", &CheckOptions::stock_build);
    take("--seed", &CheckOptions::seed);
    take("--timing-budget", &CheckOptions::timing_budget_s);
    take("--allow-pytorch", &CheckOptions::allow_pytorch);
    take("--policy", &CheckOptions::policy);
    take("--trials", &CheckOptions::trials);
    take("--stress", &CheckOptions::stress);
    take("--no-timing", &CheckOptions::no_timing);
}

int run_sweep_command(const CLI::App& command, const SweepArguments& arguments) {
    sweep::SweepSettings settings = sweep::read_sweep_file(arguments.file);
    if (arguments.out) settings.folder = *arguments.out;
    if (arguments.problems) settings.problems = sweep::problems_named(*arguments.problems, "");
    overrule_sweep_file(command, arguments.check, settings.check);

    sweep::EngineOptions engine = arguments.engine;
    engine.device = sweep::settle_device(arguments.check.device, settings);
    if (command.count("--tasks") == 0) engine.slurm.tasks = settings.slurm.tasks;
    std::vector<std::string>& options = engine.slurm.options;
    options.insert(options.begin(), settings.slurm.options.begin(), settings.slurm.options.end());
    return sweep::carry_out(sweep::plan_sweep(std::move(settings)), engine);
}

}  // namespace

void add_sweep_command(CLI::App& app, int& exit_code) {
    const auto arguments = std::make_shared<SweepArguments>();
    CLI::App& command = *app.add_subcommand("sweep", "Run problems x models x samples");
    command.footer(sweep_footer);
    command.add_option("SWEEP", arguments->file, "A TOML file")->type_name("FILE")->required();
    command.add_option("--out", arguments->out, "For the records; runs/NAME by default")
        ->type_name("FOLDER");
    command.add_option("--problems", arguments->problems, "A folder of them, or suite")
        ->type_name("FOLDER");
    add_judging_options(command, arguments->check);
    add_scope_options(command, arguments->check);
    add_engine_options(command, arguments->engine);
    command.callback(
        [&command, arguments, &exit_code] { exit_code = run_sweep_command(command, *arguments); });
}

}  // namespace warpjudge
