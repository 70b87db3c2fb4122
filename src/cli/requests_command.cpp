// The other end of Python's `warpjudge.Judge`: one warm judge behind stdin and stdout. Each line in
// is {"id": 1, "arguments": ["check", ...]}, with a command's own arguments, and each line out
// {"id": 1, "verdict": {...}}, as verdicts finish. An empty line, or the end of input, ends it and
// abandons whatever is unfinished.

#include <fmt/format.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <condition_variable>
#include <deque>
#include <thread>

#include "base/wait.hpp"
#include "cli/check_command.hpp"
#include "cli/commands.hpp"
#include "cli/compile_command.hpp"
#include "cli/profile_command.hpp"
#include "display/terminal.hpp"
#include "profile/report.hpp"

namespace warpjudge {
namespace {

struct Request {
    int64_t id = 0;
    std::vector<std::string> arguments;
};
WARPJUDGE_JSON(Request, id, arguments)

/// The verdict's JSON.
std::string answer(Judge& judge, const Request& request) {
    Verdict verdict;
    std::optional<Profile> profiled;
    Progress quiet;
    CLI::App app;
    app.set_help_flag();
    app.require_subcommand(1);
    CheckOptions check_options;
    CLI::App& check = *app.add_subcommand("check");
    add_check_options(check, check_options);
    check.callback([&] { verdict = judge.check(check_options, quiet); });
    CLI::App& audit = *app.add_subcommand("audit");
    audit.add_option("PROBLEM", check_options.problem_path)->required();
    add_problem_options(audit, check_options);
    audit.callback([&] { verdict = judge.audit(check_options, quiet); });
    CompileOptions compile_options;
    CLI::App& compile = *app.add_subcommand("compile");
    add_compile_options(compile, compile_options);
    compile.callback([&] { verdict = judge.compile(compile_options, quiet); });
    ProfileOptions profile_options;
    CLI::App& profiling = *app.add_subcommand("profile");
    add_profile_options(profiling, profile_options);
    profiling.callback([&] { profiled = profile(judge, profile_options, quiet); });
    try {
        app.parse(std::vector(request.arguments.rbegin(), request.arguments.rend()));
    } catch (const CLI::ParseError& error) {
        verdict.add({codes::usage, error.what()});
    } catch (const std::exception& error) {
        verdict.add({codes::judge_failed, error.what()});
    }
    return profiled ? to_json_text(*profiled) : to_json_text(verdict);
}

/// Answers requests in the order that they came, on one thread for each job.
class Clerks {
  public:
    explicit Clerks(size_t jobs) : judge_({.jobs = jobs}) {
        while (threads_.size() < jobs)
            threads_.emplace_back([this](const std::stop_token& stop) { work(stop); });
    }
    Clerks(const Clerks&) = delete;
    ~Clerks() {
        // All before any is joined, since they may be waiting for each other.
        for (std::jthread& thread : threads_) thread.request_stop();
    }

    void add(Request request) {
        const std::lock_guard lock(mutex_);
        waiting_.push_back(std::move(request));
        added_.notify_one();
    }

  private:
    std::optional<Request> next(const std::stop_token& stop) {
        std::unique_lock lock(mutex_);
        added_.wait(lock, stop, [this] { return !waiting_.empty(); });
        if (stop.stop_requested()) return std::nullopt;
        Request request = std::move(waiting_.front());
        waiting_.pop_front();
        return request;
    }

    void work(const std::stop_token& stop) {
        interrupt_this_thread_on(stop);
        try {
            while (const std::optional<Request> request = next(stop)) {
                // A single write to a stream is never mixed with another thread's.
                print(fmt::format("{{\"id\":{},\"verdict\":{}}}\n", request->id,
                                  answer(judge_, *request)));
            }
        } catch (const Interrupted&) {
            return;  // the main thread is on its way out too
        }
    }

    Judge judge_;
    std::mutex mutex_;
    std::condition_variable_any added_;
    std::deque<Request> waiting_;
    std::vector<std::jthread> threads_;
};

/// Empty at the end of input. `unread` keeps what came after the line.
std::string read_line(std::string& unread) {
    while (unread.find('\n') == std::string::npos) {
        if (!wait_readable({STDIN_FILENO}, std::numeric_limits<double>::infinity())) continue;
        std::array<char, 4096> chunk{};
        const ssize_t count = read(STDIN_FILENO, chunk.data(), chunk.size());
        if (count <= 0) return "";
        unread.append(chunk.data(), count);
    }
    std::string line = unread.substr(0, unread.find('\n'));
    unread.erase(0, line.size() + 1);
    return line;
}

void serve_requests(size_t jobs) {
    Clerks clerks(jobs);
    std::string unread;
    for (std::string line; !(line = read_line(unread)).empty();) {
        clerks.add(Json::parse(line).get<Request>());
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
