#include "pool/connection.hpp"

#include <fmt/format.h>
#include <sys/socket.h>

#include <csignal>

#include "base/wait.hpp"
#include "sandbox/process.hpp"
#include "sandbox/python.hpp"
#include "sandbox/settings.hpp"

namespace warpjudge {
namespace {

// Tearing down a CUDA context with much memory in it takes a few seconds.
constexpr double exit_patience_s = 10;
constexpr double traceback_patience_s = 1;
constexpr timeval send_patience{.tv_sec = 10, .tv_usec = 0};

// The empty entry that -c adds would let files in the working folder shadow real modules.
constexpr const char* zygote_program =
    "import sys; sys.path[:] = filter(None, sys.path); "
    "import gc; gc.disable(); "  // collecting takes a tenth of the time of the imports
    "from warpjudge._worker.zygote import main; main()";

class ProcessConnection final : public Connection {
  public:
    ProcessConnection(Role role, Process process, Fd socket)
        : role_(role), process_(std::move(process)), channel_(std::move(socket)) {
        // Only this end gives up. The worker must wait for a supervisor that is suspended.
        setsockopt(channel_.fd(), SOL_SOCKET, SO_SNDTIMEO, &send_patience, sizeof send_patience);
    }

    void send(const Message& message) override {
        if (std::exchange(frozen_, false)) process_.signal(SIGCONT);
        if (!channel_.send(message)) throw Lost{cause_of_death()};
    }

    std::optional<Message> receive(Budget& budget, double patience_s) override {
        WaitClock waited;
        const double spent_before_s = budget.spent_s;
        while (budget.left_s() > 0) {
            const double patience_left_s = spent_before_s + patience_s - budget.spent_s;
            if (patience_left_s <= 0) return std::nullopt;
            process_.watch(std::min(budget.left_s(), patience_left_s), channel_.fd());
            budget.spent_s = spent_before_s + waited.elapsed_s();
            if (auto message = channel_.try_receive()) return message;
            if (channel_.closed() || process_.exit_status()) throw Lost{cause_of_death()};
        }
        process_.signal(SIGUSR1);  // makes a worker print where it is, and die
        process_.await_exit(traceback_patience_s);
        process_.kill();
        throw Lost{{Fault::timed_out, fmt::format("did not finish within {:g} s", budget.limit_s)}};
    }

    void freeze() override {
        if (!std::exchange(frozen_, true)) process_.signal(SIGSTOP);
    }

    void kill() override { process_.kill(); }

    bool is_alive() override {
        process_.watch(0);
        // The channel closes first, before the keeper has ended the process's descendants.
        return !channel_.try_receive() && !channel_.closed() && !process_.exit_status();
    }

    std::string output_tail() const override { return process_.output_tail(); }

  private:
    Failure cause_of_death() {
        process_.await_exit(exit_patience_s);
        const auto& status = process_.exit_status();
        if (!status) return {Fault::garbled, "the channel was closed"};
        // A builder's death is otherwise put down to the judge.
        if (status->excess && (status->excess->cap == Cap::memory || role_ == Role::builder))
            return {Fault::out_of_memory, "It " + status->describe() + "."};
        return {.fault = Fault::died,
                .message = status->describe(),
                .signal = status->excess ? 0 : status->signal};
    }

    Role role_;
    Process process_;
    Channel channel_;
    bool frozen_ = false;
};

class RealMachine final : public Machine {
  public:
    GpuSurvey gpus() override { return survey_gpus(); }

    std::unique_ptr<Connection> start_zygote() override {
        const fs::path python = find_python();
        Variables variables{
            // ninja lies beside Python, also in an environment that is not activated.
            {"PATH", fmt::format("{}:{}", environment_variable("PATH").value_or("/usr/bin:/bin"),
                                 python.parent_path().string())},
            {"HF_HUB_OFFLINE", "1"},
            {"PYTHONUNBUFFERED", "1"},
        };
        // Workers inherit its memory, so it never gets a secret.
        variables.merge(harmless_variables());
        const CorePin everywhere(usable_cores());  // PyTorch counts them as it is imported
        FdPair channel = make_socket_pair();
        Process process = spawn({python, "-c", zygote_program}, variables, channel.far);
        return std::make_unique<ProcessConnection>(Role::zygote, std::move(process),
                                                   std::move(channel.near));
    }

    std::unique_ptr<Connection> fork(Fork request, const AskZygote& ask) override {
        FdPair channel = make_socket_pair();
        FdPair lifeline = make_socket_pair();
        FdPair output = make_output_pipe();
        for (FdPair* pair : {&channel, &lifeline, &output})
            request.fds.push_back(std::make_shared<Fd>(std::move(pair->far)));
        ask(request);
        return std::make_unique<ProcessConnection>(
            request.role, Process(std::move(lifeline.near), std::move(output.near)),
            std::move(channel.near));
    }
};

}  // namespace

Machine& Machine::real() {
    static RealMachine machine;
    return machine;
}

}  // namespace warpjudge
