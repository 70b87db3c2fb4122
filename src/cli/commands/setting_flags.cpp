#include "cli/commands/setting_flags.hpp"

#include <CLI/CLI.hpp>

#include "base/text.hpp"

namespace warpjudge {
namespace {

void add_both_files(CLI::App& command, CheckOptions& options) {
    command
        .add_option("PROBLEM", options.problem_path,
                    "Defines Model and get_inputs, or is a folder with definition.json or task.yml")
        ->type_name("FILE")
        ->required();
    command
        .add_option("CANDIDATE", options.candidate_path,
                    "Defines ModelNew, or is a solution or a submission")
        ->type_name("FILE")
        ->required();
}

}  // namespace

void add_setting_flags(CLI::App& command, Settings& settings, unsigned place) {
    for (const Setting& setting : settings_offered(place)) {
        const std::string help(setting.help);
        if (const auto* member = std::get_if<bool Settings::*>(&setting.member)) {
            command.add_flag(setting.flag(), settings.**member, help);
            continue;
        }
        const auto take = [setting, &settings](const std::string& text) {
            try {
                setting.parse(text, settings);
            } catch (const std::invalid_argument& error) {
                throw CLI::ValidationError(setting.flag(), error.what());
            }
        };
        const Json usual = setting.value_in(settings);
        command.add_option_function<std::string>(setting.flag(), take, help)
            ->type_name(std::string(setting.values.placeholder))
            ->default_str(usual.is_number() ? fmt::to_string(usual.get<double>())
                          : usual.is_null() ? ""
                                            : usual.get<std::string>());
    }
}

void add_check_options(CLI::App& command, CheckOptions& options) {
    add_both_files(command, options);
    add_setting_flags(command, options, offered::by_check);
    for (const char* flag : {"--require-device-time", "--min-speedup"})
        command.get_option(flag)->excludes("--no-timing");
}

void add_audit_options(CLI::App& command, CheckOptions& options) {
    command.add_option("PROBLEM", options.problem_path, "A problem, or a folder of them")
        ->type_name("PATH")
        ->required();
    add_setting_flags(command, options, offered::by_audit);
}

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
    add_setting_flags(command, options, offered::by_compile);
}

void add_profile_options(CLI::App& command, ProfileOptions& options) {
    add_both_files(command, options.check);
    add_setting_flags(command, options.check, offered::by_profile);
    command
        .add_option("--against", options.against_path, "An earlier candidate to time it against")
        ->type_name("FILE");
    command.add_flag("--disassemble", options.disassemble,
                     "Add each kernel's instruction mix, SASS and PTX");
}

}  // namespace warpjudge
