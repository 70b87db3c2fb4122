#pragma once

#include <vector>

namespace warpjudge {

/// CPU cores by their numbers, in rising order.
using Cores = std::vector<int>;

/// Those that the process was allowed when it started, wherever its threads have moved since.
const Cores& usable_cores();

/// Those that the calling thread may run on.
Cores current_cores();

/// Keeps the calling thread, and whatever it starts, to `cores` if the system allows it.
void move_to(const Cores& cores);

/// Moves the calling thread to the first of its cores, and leaves it free to go. It tends to stay.
void visit_first_core();

/// How long this process's threads have been ready to run without a core. 0 where the kernel does
/// not say.
double wait_for_cores_s();

/// Moves the calling thread for as long as it lives. With no cores it does nothing.
class CorePin {
  public:
    explicit CorePin(const Cores& cores) : usual_(cores.empty() ? Cores() : current_cores()) {
        move_to(cores);
    }
    CorePin(const CorePin&) = delete;
    ~CorePin() { move_to(usual_); }

  private:
    Cores usual_;
};

}  // namespace warpjudge
