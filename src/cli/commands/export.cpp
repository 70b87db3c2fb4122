#include "export/export.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "cli/commands/commands.hpp"
#include "cli/commands/setting_flags.hpp"
#include "cli/progress_lines.hpp"
#include "display/verdict_text.hpp"

namespace warpjudge {
namespace {

struct ExportArguments {
    ExportOptions options;
    bool json = false;
};

Status export_as_json(const ExportOptions& options) {
    Exporter exporter(options);
    Progress quiet;
    const Verdict verdict = exporter.judge(quiet);
    OrderedJson json = to_stored(verdict);
    json["package"] = nullptr;
    if (verdict.is_accepted()) {
        const KernelSurvey survey = exporter.write(verdict, quiet);
        json["package"] = {{"name", options.name},
                           {"folder", options.folder},
                           {"class", survey.class_name},
                           {"requirements", survey.requirements},
                           {"coverage", describe_coverage(verdict, survey)}};
    }
    print(dump(json) + "\n");
    return verdict.status;
}

Status export_as_text(const ExportOptions& options) {
    Exporter exporter(options);
    const Terminal terminal = Terminal::of_stdout();
    print(fmt::format("{} against {}\n", terminal.paint(Tone::strong, options.check.candidate_path),
                      options.check.problem_path));
    const auto with_lines = [&](const auto& step) {
        ProgressLines lines(terminal);
        return step(lines);
    };
    const Verdict verdict = with_lines([&](Progress& lines) { return exporter.judge(lines); });
    print(to_text(verdict, terminal));
    if (!verdict.is_accepted()) {
        print("\nNothing was exported.\n");
        return verdict.status;
    }
    const KernelSurvey survey =
        with_lines([&](Progress& lines) { return exporter.write(verdict, lines); });
    print(fmt::format("\nWrote {}, a kernel for {}, to {}.\n",
                      terminal.paint(Tone::strong, options.name), survey.class_name,
                      options.folder));
    for (const std::string& line : describe_coverage(verdict, survey))
        print(terminal.paragraph(line, 2));
    // pip would look a bare name up in its index.
    print(fmt::format("\nInstall it with `pip install {}`, and call {}.apply(model).\n",
                      (fs::path(".") / options.folder).string(), options.name));
    return verdict.status;
}

}  // namespace

void add_export_command(CLI::App& app, int& exit_code) {
    const auto arguments = std::make_shared<ExportArguments>();
    ExportOptions& options = arguments->options;
    CLI::App& command =
        *app.add_subcommand("export", "Judge a kernel, and make it a package that pip installs");
    add_check_options(command, options.check);
    command.add_option("--name", options.name, "What to import it as")
        ->type_name("NAME")
        ->required();
    command.add_option("--out", options.folder, "A new or empty folder, or an earlier export")
        ->type_name("DIR")
        ->required();
    command.add_flag("--json", arguments->json, "Print one JSON object, and nothing else");
    command.callback([arguments, &exit_code] {
        exit_code = exit_code_of(arguments->json ? export_as_json(arguments->options)
                                                 : export_as_text(arguments->options));
    });
}

}  // namespace warpjudge
