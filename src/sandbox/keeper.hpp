#pragma once

// Every process that warpjudge starts runs under a keeper:
//
//     supervisor <-- lifeline (a socket) --> keeper --> child --> whatever the child starts
//
// Each byte that arrives on the lifeline is a signal for the child's process group. When the
// child ends, or the lifeline closes (as the kernel does even after kill -9), the keeper kills
// every descendant, writes a ProcessEnd to the lifeline, and exits. Orphans are handed to the
// keeper rather than to init, so neither setsid nor a double fork escapes it. The keeper of a
// confined child also ends it for passing a cap.

#include <sys/types.h>

#include "base/fd.hpp"
#include "sandbox/usage.hpp"

namespace warpjudge {

struct ProcessEnd {
    int wait_status = 0;
    std::optional<Excess> excess;
};

/// The exit code of a process that could not be confined, and so ran nothing.
constexpr int unconfinable_exit_code = 126;

/// Like fork(), with a keeper between the two processes. Returns the keeper's id in the caller
/// and 0 in the child, where `lifeline` is closed. With a `confinement` the child starts in its
/// namespaces, and must go on to `isolate` and `seal` itself.
pid_t fork_kept(Fd lifeline, const Confinement* confinement = nullptr);

/// Closes every descriptor from `first` up.
void close_descriptors_from(int first);

}  // namespace warpjudge
