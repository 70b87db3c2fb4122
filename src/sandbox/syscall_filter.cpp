#include "sandbox/syscall_filter.hpp"

#include <fcntl.h>
#include <linux/sockios.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <memory>

#include "base/fd.hpp"

namespace warpjudge {
namespace {

/// As an error number: the call does nothing, and says that it succeeded.
constexpr int pretend = 0;

scmp_arg_cmp argument_is(unsigned index, uint64_t value, uint64_t mask = 0xFFFFFFFF) {
    return {index, SCMP_CMP_MASKED_EQ, mask, value};  // the kernel ignores an int's upper half
}

scmp_arg_cmp argument_is_not(unsigned index, uint64_t value) {
    return {index, SCMP_CMP_NE, value, 0};
}

class Filter {
  public:
    Filter() : context_(seccomp_init(SCMP_ACT_ALLOW), seccomp_release) {
        check(context_ ? 0 : -ENOMEM);
        check(seccomp_attr_set(context_.get(), SCMP_FLTATR_CTL_TSYNC, 1));
        // Or kernels before 5.16 turn on a Spectre mitigation, which slows what is timed.
        seccomp_attr_set(context_.get(), SCMP_FLTATR_CTL_SSB, 1);
    }

    /// Fails each of the calls that this architecture has with `error`, if all conditions hold.
    void answer(int error, std::initializer_list<const char*> calls,
                std::initializer_list<scmp_arg_cmp> conditions = {}) {
        for (const char* name : calls) {
            const int number = seccomp_syscall_resolve_name(name);
            if (number >= 0) answer(error, number, conditions);
        }
    }

    void answer(int error, int number, std::initializer_list<scmp_arg_cmp> conditions = {}) {
        check(seccomp_rule_add_array(context_.get(), SCMP_ACT_ERRNO(error), number,
                                     conditions.size(), conditions.begin()));
    }

    void load() { check(seccomp_load(context_.get())); }

  private:
    static void check(int result) {
        errno = -result;
        if (result != 0) throw_errno("filter system calls");
    }

    std::unique_ptr<void, void (*)(void*)> context_;
};

/// CUDA listens on a Unix socket, so those can be made. They cannot reach another.
void refuse_network(Filter& filter) {
    filter.answer(EACCES, {"socket", "socketpair"}, {argument_is_not(0, AF_UNIX)});
    filter.answer(EACCES, {"connect"});
    // These two kinds can send to a path without connecting.
    for (const int kind : {SOCK_DGRAM, SOCK_RAW})
        filter.answer(EACCES, {"socket", "socketpair"}, {argument_is(1, kind, 0xF)});
}

void refuse_ways_out(Filter& filter) {
    // Other processes' memory and descriptors, and the user's keyrings.
    filter.answer(EPERM, {"ptrace", "process_vm_readv", "process_vm_writev", "process_madvise",
                          "pidfd_getfd", "kcmp", "keyctl", "add_key", "request_key"});
    // Large parts of the kernel that no candidate needs. io_uring would also bypass this filter.
    filter.answer(EPERM, {"io_uring_setup", "bpf", "perf_event_open", "userfaultfd", "syslog"});
    // A new user namespace would bring capabilities back. clone3's flags cannot be read here, and
    // glibc falls back to clone.
    filter.answer(EPERM, {"unshare", "setns"});
    filter.answer(EPERM, {"clone"}, {argument_is(0, CLONE_NEWUSER, CLONE_NEWUSER)});
    filter.answer(ENOSYS, {"clone3"});
    // It would fill a disk faster than the keeper looks. Its callers fall back to writing.
    filter.answer(EOPNOTSUPP, {"fallocate"});
    // Freezing a worker stops its process group, so nothing may leave that. ninja insists on it.
    filter.answer(pretend, {"setsid", "setpgid"});
}

/// Landlock does not guard a file's mode, times or attributes. Linkers and copies set their own.
void stand_in_for_read_only_mounts(Filter& filter) {
    // Newer than some libseccomp, and the same on all architectures.
    constexpr int fchmodat2 = 452, setxattrat = 463, removexattrat = 466;
    for (const int number : {fchmodat2, setxattrat, removexattrat}) filter.answer(ENOSYS, number);
    filter.answer(pretend, {"chmod", "fchmod", "fchmodat", "chown", "fchown", "lchown", "fchownat",
                            "utime", "utimes", "futimesat", "utimensat"});
    filter.answer(EOPNOTSUPP, {"setxattr", "lsetxattr", "fsetxattr", "removexattr", "lremovexattr",
                               "fremovexattr"});
    filter.answer(EPERM, {"truncate"});
}

/// Otherwise a candidate could slow the reference down, or starve the supervisor.
void keep_scheduling_to_itself(Filter& filter) {
    filter.answer(EPERM, {"prlimit64", "migrate_pages", "move_pages"}, {argument_is_not(0, 0)});
    // Libraries name their own threads by id here, and may not survive a refusal.
    filter.answer(pretend,
                  {"sched_setaffinity", "sched_setscheduler", "sched_setparam", "sched_setattr"},
                  {argument_is_not(0, 0)});
    filter.answer(pretend, {"setpriority", "ioprio_set"});
}

void keep_signals_to_itself(Filter& filter) {
    filter.answer(EPERM, {"kill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo"},
                  {argument_is_not(0, getpid())});
    filter.answer(EPERM, {"tkill", "pidfd_send_signal"});
    // A descriptor's owner is sent SIGIO.
    for (const int command : {F_SETOWN, F_SETOWN_EX})
        filter.answer(EPERM, {"fcntl"}, {argument_is(1, command)});
    for (const int command : {FIOSETOWN, SIOCSPGRP})
        filter.answer(EPERM, {"ioctl"}, {argument_is(1, command)});
}

}  // namespace

void filter_system_calls(const Layers& layers) {
    Filter filter;
    refuse_network(filter);
    refuse_ways_out(filter);
    if (!layers.user_namespace) {  // and so no IPC namespace
        filter.answer(EPERM,
                      {"shmget", "shmat", "shmctl", "semget", "semop", "semtimedop", "semctl",
                       "msgget", "msgsnd", "msgrcv", "msgctl", "mq_open", "mq_unlink"});
    }
    if (!layers.mount_namespace) stand_in_for_read_only_mounts(filter);
    if (!layers.pid_namespace) keep_scheduling_to_itself(filter);
    if (!layers.pid_namespace && layers.landlock_abi < landlock_abi_for_signals)
        keep_signals_to_itself(filter);
    filter.load();
}

}  // namespace warpjudge
