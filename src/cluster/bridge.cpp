#include "cluster/bridge.hpp"

#include <poll.h>
#include <sys/socket.h>

#include "base/wait.hpp"
#include "log/log.hpp"
#include "sandbox/process.hpp"
#include "sandbox/python.hpp"
#include "serve/line_reader.hpp"

namespace warpjudge::cluster {
namespace {

constexpr double bridge_restart_pause_s = 5;
constexpr int farewell_ms = 10'000;

// The empty entry that -c adds would let files in the working folder shadow real modules.
constexpr const char* bridge_program =
    "import sys; sys.path[:] = filter(None, sys.path); from warpjudge._ray import main; main()";

/// Lets it take leave of Ray and remove its folder. This wait must outlast a Ctrl-C.
void await_farewell(const Fd& channel) {
    shutdown(channel.get(), SHUT_WR);
    pollfd closing{channel.get(), POLLRDHUP, 0};
    poll(&closing, 1, farewell_ms);
}

std::string ending_of(Process& process) {
    process.await_exit(farewell_ms / 1e3);
    const std::optional<ExitStatus>& status = process.exit_status();
    if (!status) return "The link to Ray has closed.";
    const std::vector<std::string> lines = split(trim(process.output_tail()), '\n');
    const bool has_complained = status->signal == 0 && !lines.empty();
    return trim(fmt::format("The link to Ray {}. {}", status->describe(),
                            has_complained ? shorten(lines.back(), 500) : ""));
}

}  // namespace

Joined Bridge::start(ClusterOptions options, Router& router) {
    std::future<Joined> joining = joined_.emplace().get_future();
    thread_ = std::jthread([this, &router, options](const std::stop_token& stop) mutable {
        interrupt_this_thread_on(stop);
        try {
            while (true) {
                std::string why;
                try {
                    why = run_once(options, router);
                } catch (const std::exception& error) {
                    why = fmt::format("The link to Ray has failed: {}.", error.what());
                }
                if (joined_) return joined_->set_value({"", 0, false, why});
                write_log("{}", why);
                router.lose_all(why);
                sleep_for(bridge_restart_pause_s);
            }
        } catch (const Interrupted&) {
            return;
        }
    });
    while (joining.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready)
        wait_readable({}, 0);  // which notices Ctrl-C
    const Joined joined = joining.get();
    if (joined.refusal) {
        throw Rejection{{codes::judge_failed, *joined.refusal,
                         "docs/cluster.md says what --engine ray needs."}};
    }
    return joined;
}

void Bridge::send(int judge, const std::string& line) {
    const std::string whole = fmt::format("{} {}\n", judge, line);
    const std::lock_guard lock(mutex_);
    for (size_t sent = 0; sent < whole.size();) {
        const ssize_t count =
            ::send(channel_.get(), whole.data() + sent, whole.size() - sent, MSG_NOSIGNAL);
        if (count < 0 && errno != EINTR) return;  // the reading thread finds out too
        sent += std::max<ssize_t>(count, 0);
    }
}

std::string Bridge::run_once(ClusterOptions& options, Router& router) {
    const Json arguments{{"device", options.device},
                         {"judges", options.judges},
                         {"jobs", options.jobs},
                         {"labels", options.labels},
                         {"first_number", last_judge_ + 1}};
    FdPair channel = make_socket_pair();
    Process process =
        spawn({find_python(), "-c", bridge_program, dump(arguments)}, own_variables(), channel.far);
    channel.far = Fd();
    {
        const std::lock_guard lock(mutex_);
        channel_ = std::move(channel.near);
    }
    try {
        for (LineReader input(channel_.get()); !input.has_ended() && !process.exit_status();) {
            process.watch(1, channel_.get());
            while (const auto line = input.next(0)) {
                const size_t space = line->text.find(' ');
                const int judge = std::stoi(line->text.substr(0, space));
                const std::string_view message = std::string_view(line->text).substr(space + 1);
                last_judge_ = std::max(last_judge_, judge);
                if (judge != 0) {
                    router.hear(judge, read_message<Report>(message));
                } else if (joined_) {
                    const auto joined = read_message<Joined>(message);
                    options.device = joined.device;  // "auto" must not come to mean another
                    std::exchange(joined_, std::nullopt)->set_value(joined);
                }
            }
        }
    } catch (const Interrupted&) {
        await_farewell(channel_);
        throw;
    }
    return ending_of(process);
}

}  // namespace warpjudge::cluster
