#include "serve/serve.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>

#include "base/text.hpp"
#include "base/wait.hpp"
#include "display/terminal.hpp"
#include "judge/device_choice.hpp"
#include "judge/file_access.hpp"
#include "sandbox/settings.hpp"
#include "serve/gpu_rota.hpp"
#include "serve/http_server.hpp"
#include "serve/mcp_server.hpp"
#include "serve/state_folder.hpp"

namespace warpjudge {
namespace {

constexpr double longest_mcp_silence_s = 5;
// Each waiting client takes one, and verdicts fail when none is left.
constexpr size_t wanted_descriptors = 65536;

std::atomic<int> terminations = 0;

/// With a handler, since workers and compilers would inherit SIG_IGN.
void survive_closed_pipes() {
    std::signal(SIGPIPE, [](int) {});
}

/// Throws for what would otherwise fail in every verdict.
void check_setup(const CheckOptions& defaults) {
    sandbox_settings();
    if (!defaults.problem_path.empty()) SourceFiles().read(defaults.problem_path);
    Verdict unused;
    choose_gpu(parse_device(defaults.device), survey_gpus(), std::nullopt, unused);
}

Performer performer_on(Judge& judge) {
    return
        [&judge](const Task& task, Progress& progress) { return perform(judge, task, progress); };
}

std::vector<int> gpus_to_share(const std::string& device) {
    return device == "auto" || device == "cuda" ? gpus_like_the_first(survey_gpus().gpus)
                                                : std::vector<int>();
}

/// As many as one judge would take for each GPU, as far as the cores go.
size_t jobs_for(size_t gpu_count) {
    return std::max(default_jobs(),
                    std::min(default_jobs() * gpu_count, usable_cores().size() / 2));
}

void serve_until_drained(HttpServer& server, Service& service, bool ends_with_input) {
    const HttpServer::Handlers handlers{std::bind_front(&Service::take, &service),
                                        std::bind_front(&Service::hang_up, &service)};
    bool draining = false;
    while (!service.has_drained() || server.is_sending()) {
        server.turn(handlers);
        for (const auto& [ticket, reply] : service.due_answers()) server.reply(ticket, reply);
        if (wait_readable({ends_with_input ? STDIN_FILENO : -1}, 0)) return;  // or Ctrl-C throws
        if (terminations > 1) throw Interrupted{SIGTERM};
        if (terminations == 0 || std::exchange(draining, true)) continue;
        service.drain();
        std::fputs("Finishing the jobs in hand. Another SIGTERM stops at once.\n", stderr);
    }
}

}  // namespace

void serve_mcp(const ServeOptions& options) {
    const TaskRules& rules = options.rules;
    check_setup(rules.defaults);
    survive_closed_pipes();
    const size_t jobs = options.jobs.value_or(default_jobs());
    Judge judge({.jobs = jobs});  // which imports PyTorch in the background
    McpTools tools(rules, performer_on(judge));
    McpServer server(tools, jobs, [](const std::string& message) { print(message + "\n"); });
    LineReader input(STDIN_FILENO, options.most_body_mib << 20);
    while (!input.has_ended()) {
        if (const auto line = input.next(/*timeout_s=*/1)) server.receive(*line);
        server.remind(longest_mcp_silence_s);
    }
}

ServiceEngine start_local_engine(const ServeOptions& options) {
    const std::string& device = options.rules.defaults.device;
    check_setup(options.rules.defaults);
    require_hidden_files();
    const std::vector<int> gpus = gpus_to_share(device);
    const size_t jobs = options.jobs.value_or(jobs_for(gpus.size()));
    const auto judge = std::make_shared<Judge>(JudgeOptions{.jobs = jobs});
    const auto rota = std::make_shared<GpuRota>(gpus, performer_on(*judge));
    const std::string kind = gpus.empty() ? "cpu" : "cuda";
    return {[judge, rota](const Task& task, Progress& progress) {
                return rota->perform(task, progress);
            },
            {.jobs = jobs, .queue = options.queue, .early_jobs = jobs * (requests_per_job - 1)},
            device,
            device == "auto" ? kind : device};
}

void serve_http(const ServeOptions& options,
                const std::function<ServiceEngine(const ServeOptions&)>& start_engine) {
    const Access access(options.host, environment_variable(token_variable));
    withhold_variable(token_variable);
    survive_closed_pipes();
    allow_descriptors(wanted_descriptors);

    HttpServer server(access.address(), options.port, options.most_body_mib << 20);
    JobStore store(state_folder(options.state, options.host, options.port),
                   {.group_lifetime_s = options.group_lifetime_s});
    const ServiceEngine engine = start_engine(options);
    // In place of the usual handler, which would interrupt every verdict.
    std::signal(SIGTERM, [](int) { ++terminations; });
    TaskRules rules = options.rules;
    rules.defaults.device = engine.device;
    Service service(access, rules, engine.limits, std::move(store), engine.perform,
                    [&server] { server.wake(); });
    print(fmt::format("Listening on {}\nJudging on {}.\n", server.url(), engine.description));
    serve_until_drained(server, service, options.ends_with_input);
}

}  // namespace warpjudge
