#include "sandbox/keeper.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <ctime>

#include "base/clock.hpp"
#include "sandbox/namespaces.hpp"

// The keeper may be forked from a process with threads, so it takes no lock but malloc's, which
// fork leaves usable.

namespace warpjudge {
namespace {

// Measuring takes about 0.1 ms on a quiet machine. Where it takes longer it is done less often, so
// that it stays out of the timings.
constexpr double shortest_measuring_gap_s = 0.1;
constexpr double longest_measuring_gap_s = 1;
constexpr double most_measuring_share = 0.005;

void kill_children() {
    for (const pid_t pid : all_processes()) {
        if (parent_of(pid) != getpid()) continue;
        kill(-pid, SIGKILL);
        kill(pid, SIGKILL);
    }
}

/// Holds a confined family to its caps.
class CapWatch {
  public:
    CapWatch(const Confinement* confinement, pid_t init) {
        if (confinement != nullptr) meter_.emplace(*confinement, init);
    }

    /// For poll.
    int timeout_ms() const {
        return meter_ ? static_cast<int>(std::max(0.0, gap_s_ - since_.elapsed_s()) * 1e3) + 1 : -1;
    }

    std::optional<Excess> measure_if_due() {
        if (!meter_ || since_.elapsed_s() < gap_s_) return std::nullopt;
        const clock_t before = std::clock();
        const std::optional<Excess> excess = meter_->find_excess();
        const double spent_s = static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC;
        gap_s_ = std::clamp(spent_s / most_measuring_share, shortest_measuring_gap_s,
                            longest_measuring_gap_s);
        since_ = {};
        return excess;
    }

  private:
    std::optional<UsageMeter> meter_;
    Stopwatch since_;
    double gap_s_ = shortest_measuring_gap_s;
};

struct Family {
    pid_t child;
    bool child_ended = false;
    ProcessEnd ending{};

    /// Reaps whoever has ended, and says whether any descendant is left.
    bool reap(int options = WNOHANG) {
        int status = 0;
        pid_t pid = 0;
        while ((pid = waitpid(-1, &status, options)) > 0) {
            if (pid != child) continue;
            child_ended = true;
            ending.wait_status = status;
        }
        return pid == 0;
    }
};

void relay_signals_until_the_end(Family& family, int lifeline, CapWatch caps) {
    sigset_t deaths;
    sigemptyset(&deaths);
    sigaddset(&deaths, SIGCHLD);
    const Fd death_notices(signalfd(-1, &deaths, SFD_NONBLOCK));
    std::array<pollfd, 2> watched{{{lifeline, POLLIN, 0}, {death_notices.get(), POLLIN, 0}}};
    while (family.reap() && !family.child_ended) {
        family.ending.excess = caps.measure_if_due();
        if (family.ending.excess) return;
        if (poll(watched.data(), watched.size(), caps.timeout_ms()) <= 0) continue;
        signalfd_siginfo notice{};
        while (read(death_notices.get(), &notice, sizeof notice) > 0) continue;
        if (watched[0].revents == 0) continue;
        unsigned char signal = 0;
        if (read(lifeline, &signal, 1) != 1) return;
        kill(-family.child, signal);
    }
}

[[noreturn]] void keep(pid_t child, pid_t init, int lifeline, const Confinement* confinement) {
    // Holding another process's pipe or lifeline open would hide that process's end.
    constexpr int only_descriptor = 0;
    dup2(lifeline, only_descriptor);
    close_descriptors_from(only_descriptor + 1);
    prctl(PR_SET_NAME, "keeper");  // so that `pkill -9 warpjudge` leaves it to clean up

    Family family{child};
    relay_signals_until_the_end(family, only_descriptor, CapWatch(confinement, init));
    if (init != 0) {
        kill(init, SIGKILL);  // which takes all the others along
        family.reap(/*options=*/0);
    }
    // Each round orphans the next generation, which makes them our children.
    constexpr useconds_t round_us = 2000;
    for (; family.reap(); usleep(round_us)) kill_children();
    send(only_descriptor, &family.ending, sizeof family.ending, MSG_NOSIGNAL);
    _exit(0);
}

pid_t enter_namespaces_or_exit(const Layers& layers, int lifeline) {
    try {
        return enter_namespaces(layers);
    } catch (...) {
        const ProcessEnd ending{W_EXITCODE(unconfinable_exit_code, 0), std::nullopt};
        send(lifeline, &ending, sizeof ending, MSG_NOSIGNAL);
        _exit(0);
    }
}

}  // namespace

pid_t fork_kept(Fd lifeline, const Confinement* confinement) {
    const pid_t keeper = fork();
    if (keeper < 0) throw_errno("start a process");
    if (keeper > 0) return keeper;

    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, nullptr);
    std::signal(SIGCHLD, SIG_DFL);
    setsid();  // out of reach of the terminal, and of a signal to the supervisor's group
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    const pid_t init =
        confinement != nullptr ? enter_namespaces_or_exit(confinement->layers, lifeline.get()) : 0;
    const pid_t child = fork();
    if (child < 0) _exit(1);
    setpgid(child, child);  // in both processes, so that it holds before either goes on
    if (child > 0) keep(child, init, lifeline.get(), confinement);

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigemptyset(&signals);
    sigprocmask(SIG_SETMASK, &signals, nullptr);
    return 0;
}

void close_descriptors_from(int first) {
    // close_range would do, but needs Linux 5.9, and some containers refuse it.
    DIR* listing = opendir("/proc/self/fd");
    if (listing == nullptr) return;
    while (const dirent* entry = readdir(listing)) {
        const int fd = entry->d_name[0] == '.' ? -1 : std::atoi(entry->d_name);
        if (fd >= first && fd != dirfd(listing)) close(fd);
    }
    closedir(listing);
}

}  // namespace warpjudge
