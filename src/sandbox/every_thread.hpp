#pragma once

namespace warpjudge {

/// Makes the system call `number(argument, 0)` once on each thread of this process. Landlock binds
/// only the thread that asks, and code can be run on any other, such as CUDA's, by a signal
/// handler. Throws unless every call succeeds.
void call_on_every_thread(long number, long argument);

}  // namespace warpjudge
