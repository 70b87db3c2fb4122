#include "sandbox/keeper.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

// The keeper may be forked from a process with threads, so it keeps to plain C calls.

namespace warpjudge {
namespace {

/// Calls `visit` with each name in the folder that is a number.
template <class Visit>
void for_each_number_in(const char* path, Visit visit) {
    DIR* folder = opendir(path);
    if (folder == nullptr) return;
    while (const dirent* entry = readdir(folder)) {
        if (entry->d_name[0] >= '0' && entry->d_name[0] <= '9') {
            visit(std::atoi(entry->d_name), dirfd(folder));
        }
    }
    closedir(folder);
}

pid_t parent_of(pid_t pid) {
    std::array<char, 256> text{};
    std::snprintf(text.data(), text.size(), "/proc/%d/stat", pid);
    const Fd file(open(text.data(), O_RDONLY));
    text.fill('\0');
    if (read(file.get(), text.data(), text.size() - 1) <= 0) return 0;
    // The line reads "pid (name) S parent ...", and the name may hold parentheses itself.
    const char* name_end = std::strrchr(text.data(), ')');
    return name_end == nullptr ? 0 : std::atoi(name_end + std::strlen(") S "));
}

void kill_children() {
    for_each_number_in("/proc", [](pid_t pid, int) {
        if (parent_of(pid) != getpid()) return;
        kill(-pid, SIGKILL);
        kill(pid, SIGKILL);
    });
}

struct Family {
    pid_t child;
    bool child_ended = false;
    int child_status = 0;

    /// Reaps whoever has ended, and says whether any descendant is left.
    bool reap() {
        int status = 0;
        pid_t pid = 0;
        while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
            if (pid != child) continue;
            child_ended = true;
            child_status = status;
        }
        return pid == 0;
    }
};

void relay_signals_until_the_end(Family& family, int lifeline) {
    sigset_t deaths;
    sigemptyset(&deaths);
    sigaddset(&deaths, SIGCHLD);
    const Fd death_notices(signalfd(-1, &deaths, SFD_NONBLOCK));
    std::array<pollfd, 2> watched{{{lifeline, POLLIN, 0}, {death_notices.get(), POLLIN, 0}}};
    while (family.reap() && !family.child_ended) {
        if (poll(watched.data(), watched.size(), -1) <= 0) continue;
        signalfd_siginfo notice{};
        while (read(death_notices.get(), &notice, sizeof notice) > 0) continue;
        if (watched[0].revents == 0) continue;
        unsigned char signal = 0;
        if (read(lifeline, &signal, 1) != 1) return;
        kill(-family.child, signal);
    }
}

[[noreturn]] void keep(pid_t child, int lifeline) {
    // Holding another process's pipe or lifeline open would hide that process's end.
    constexpr int only_descriptor = 0;
    dup2(lifeline, only_descriptor);
    close_descriptors_from(only_descriptor + 1);
    prctl(PR_SET_NAME, "keeper");  // so that `pkill -9 warpjudge` leaves it to clean up

    Family family{child};
    relay_signals_until_the_end(family, only_descriptor);
    // Each round orphans the next generation, which makes them our children.
    constexpr useconds_t round_us = 2000;
    for (; family.reap(); usleep(round_us)) kill_children();
    send(only_descriptor, &family.child_status, sizeof family.child_status, MSG_NOSIGNAL);
    _exit(0);
}

}  // namespace

pid_t fork_kept(Fd lifeline) {
    const pid_t keeper = fork();
    if (keeper < 0) throw_errno("start a process");
    if (keeper > 0) return keeper;

    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, nullptr);
    std::signal(SIGCHLD, SIG_DFL);
    setsid();  // out of reach of the terminal, and of a signal to the supervisor's group
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    const pid_t child = fork();
    if (child < 0) _exit(1);
    setpgid(child, child);  // in both processes, so that it holds before either goes on
    if (child > 0) keep(child, lifeline.get());

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigemptyset(&signals);
    sigprocmask(SIG_SETMASK, &signals, nullptr);
    return 0;
}

void close_descriptors_from(int first) {
    // close_range would do, but needs Linux 5.9, and some containers refuse it.
    for_each_number_in("/proc/self/fd", [first](int fd, int listing) {
        if (fd >= first && fd != listing) close(fd);
    });
}

}  // namespace warpjudge
