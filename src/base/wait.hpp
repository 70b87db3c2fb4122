#pragma once

#include <initializer_list>

namespace warpjudge {

/// Unwinds the program after Ctrl-C. Not a std::exception, so that no handler of faults takes it.
struct Interrupted {
    int signal = 0;
};

/// From now on SIGINT, SIGTERM and SIGHUP make the next wait throw Interrupted.
void turn_signals_into_exceptions();

/// Returns once one of `fds` can be read or `timeout_s` has passed, and may return earlier.
/// Negative descriptors are skipped.
void wait_readable(std::initializer_list<int> fds, double timeout_s);

}  // namespace warpjudge
