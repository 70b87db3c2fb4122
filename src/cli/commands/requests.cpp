// The other end of Python's `warpjudge.Judge`: one warm judge behind stdin and stdout. Each line in
// is {"id": 1, "arguments": ["check", ...]}, with a command's own arguments, and each line out
// {"id": 1, "verdict": {...}}, as verdicts finish. An empty line, or the end of input, ends it and
// abandons whatever is unfinished.

#include <fmt/format.h>
#include <unistd.h>

#include <CLI/CLI.hpp>

#include "cli/commands/commands.hpp"
#include "cli/commands/setting_flags.hpp"
#include "display/terminal.hpp"
#include "judge/trace.hpp"
#include "profile/report.hpp"
#include "serve/job_queue.hpp"
#include "serve/line_reader.hpp"

namespace warpjudge {
namespace {

constexpr size_t descriptors_a_request = 64;

struct RequestLine {
    int64_t id = 0;
    std::vector<std::string> arguments;
};
WARPJUDGE_JSON(RequestLine, id, arguments)

/// The verdict's JSON.
std::string answer(Judge& judge, const RequestLine& request) {
    Verdict verdict;
    Progress quiet;
    CLI::App app;
    app.set_help_flag();
    app.require_subcommand(1);
    CheckOptions check_options;
    CLI::App& check = *app.add_subcommand("check");
    add_check_options(check, check_options);
    check.callback([&] { verdict = check_and_trace(judge, check_options, quiet); });
    CLI::App& audit = *app.add_subcommand("audit");
    add_audit_options(audit, check_options);
    audit.callback([&] { verdict = judge.audit(check_options, quiet); });
    CompileOptions compile_options;
    CLI::App& compile = *app.add_subcommand("compile");
    add_compile_options(compile, compile_options);
    compile.callback([&] { verdict = judge.compile(compile_options, quiet); });
    ProfileOptions profile_options;
    CLI::App& profiling = *app.add_subcommand("profile");
    add_profile_options(profiling, profile_options);
    profiling.callback([&] { verdict = verdict_of(profile(judge, profile_options, quiet)); });
    try {
        app.parse(std::vector(request.arguments.rbegin(), request.arguments.rend()));
    } catch (const CLI::ParseError& error) {
        verdict.add({codes::usage, error.what()});
    } catch (const std::exception& error) {
        verdict.add({codes::judge_failed, error.what()});
    }
    return to_json_text(verdict);
}

void serve_requests(size_t jobs) {
    allow_descriptors(descriptors_a_request * jobs * requests_per_job);
    Judge judge({.jobs = jobs});
    JobQueue queue(jobs * requests_per_job);
    LineReader input(STDIN_FILENO);
    for (auto line = input.next(); line && !line->text.empty(); line = input.next()) {
        queue.add([&judge, request = Json::parse(line->text).get<RequestLine>()] {
            // A single write to a stream is never mixed with another thread's.
            print(
                fmt::format("{{\"id\":{},\"verdict\":{}}}\n", request.id, answer(judge, request)));
        });
    }
}

}  // namespace

void add_requests_command(CLI::App& app) {
    const auto jobs = std::make_shared<size_t>(default_jobs());
    CLI::App& command = *app.add_subcommand("requests")->group("");  // which hides it
    command.add_option("--jobs", *jobs)->check(CLI::PositiveNumber);
    command.callback([jobs] { serve_requests(*jobs); });
}

}  // namespace warpjudge
