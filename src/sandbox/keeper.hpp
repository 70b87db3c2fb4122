#pragma once

// Every process that warpjudge starts runs under a keeper:
//
//     supervisor <-- lifeline (a socket) --> keeper --> child --> whatever the child starts
//
// Each byte that arrives on the lifeline is a signal for the child's process group. When the
// child ends, or the lifeline closes (as the kernel does even after kill -9), the keeper kills
// every descendant, writes the child's wait status to the lifeline, and exits. Orphans are handed
// to the keeper rather than to init, so neither setsid nor a double fork escapes it.

#include <sys/types.h>

#include "base/fd.hpp"

namespace warpjudge {

/// Like fork(), with a keeper between the two processes. Returns the keeper's id in the caller
/// and 0 in the child, where `lifeline` is closed.
pid_t fork_kept(Fd lifeline);

/// Closes every descriptor from `first` up.
void close_descriptors_from(int first);

}  // namespace warpjudge
