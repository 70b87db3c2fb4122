#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/setting_flags.hpp"
#include "display/verdict_text.hpp"
#include "judge/judge.hpp"
#include "problem/problem_paths.hpp"
#include "sweep/problem_table.hpp"

namespace warpjudge {
namespace {

constexpr int audit_list_schema = 1;

struct AuditArguments {
    CheckOptions options;
    bool json = false;
};

/// Those of every format at any depth, with numbers in their names in order: 2 before 10.
std::vector<std::string> problems_in(const fs::path& folder) {
    const std::vector<fs::path> bundled = bundled_problems_in(folder);
    std::vector<std::string> paths(bundled.begin(), bundled.end());
    fs::recursive_directory_iterator entries(folder, fs::directory_options::skip_permission_denied);
    for (; entries != fs::end(entries); ++entries) {
        const fs::path& path = entries->path();
        if (is_problem_folder(path)) {
            entries.disable_recursion_pending();
        } else if (path.extension() == ".py" && !path.filename().string().starts_with('_') &&
                   (bundled.empty() || mentions_get_inputs(path))) {
            paths.push_back(path);
        }
    }
    std::sort(paths.begin(), paths.end(), [](const std::string& a, const std::string& b) {
        return strverscmp(a.c_str(), b.c_str()) < 0;
    });
    if (paths.empty())
        throw CLI::ValidationError(folder.string() + " holds no Python file, definition or task.");
    return paths;
}

int audit_file(const AuditArguments& arguments) {
    Progress quiet;
    const Verdict verdict = Judge({.jobs = 1, .keep_warm = false}).audit(arguments.options, quiet);
    print(arguments.json ? to_json_text(verdict) + "\n"
                         : audit_to_text(verdict, Terminal::of_stdout()));
    return exit_code_of(verdict.status);
}

/// Returns the highest of their exit codes.
int audit_folder(const AuditArguments& arguments) {
    const std::vector<std::string> paths = problems_in(arguments.options.problem_path);
    Judge judge({.jobs = 1});
    std::vector<std::string> verdicts;
    size_t fit = 0;
    int exit_code = 0;
    for (const std::string& path : paths) {
        CheckOptions options = arguments.options;
        options.problem_path = path;
        Progress quiet;
        const Verdict verdict = judge.audit(options, quiet);
        verdicts.push_back(to_json_text(verdict));
        if (!arguments.json) print(audit_to_text(verdict, Terminal::of_stdout()));
        fit += verdict.is_accepted() ? 1 : 0;
        exit_code = std::max(exit_code, exit_code_of(verdict.status));
    }
    print(arguments.json ? fmt::format("{{\"schema\":{},\"problems\":[{}]}}\n", audit_list_schema,
                                       fmt::join(verdicts, ","))
                         : fmt::format("\n{} of {} fit to judge with.\n", fit,
                                       count_of(paths.size(), "problem")));
    return exit_code;
}

}  // namespace

void add_audit_command(CLI::App& app, int& exit_code) {
    const auto arguments = std::make_shared<AuditArguments>();
    CLI::App& command = *app.add_subcommand("audit", "Is the problem fit to judge with?");
    add_audit_options(command, arguments->options);
    command.add_flag("--json", arguments->json, "Print one JSON object, and nothing else");
    command.callback([arguments, &exit_code] {
        const fs::path path = sweep::with_tables_unpacked(arguments->options.problem_path);
        arguments->options.problem_path = path;
        std::error_code unreadable;
        const bool is_folder = fs::is_directory(path, unreadable) && !is_problem_folder(path);
        exit_code = is_folder ? audit_folder(*arguments) : audit_file(*arguments);
    });
}

}  // namespace warpjudge
